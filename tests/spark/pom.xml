<!-- Names the jars of Delta Spark for the interoperability tests. Nothing is built. -->
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>ebro</groupId>
  <artifactId>spark-tests</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>io.delta</groupId>
      <artifactId>delta-spark_4.3_2.13</artifactId>
      <version>4.5.0</version>
    </dependency>
  </dependencies>
</project>
