<!-- Names the open-source Unity Catalog server for the tests. Nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ebro</groupId>
  <artifactId>unity-tests</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>io.unitycatalog</groupId>
      <artifactId>unitycatalog-server</artifactId>
      <version>0.8.0</version>
    </dependency>
  </dependencies>
</project>
