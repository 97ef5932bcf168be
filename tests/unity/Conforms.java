import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;

/** Fails unless standard input fits a class that the server generates from its OpenAPI file. */
public class Conforms {
  public static void main(String[] arguments) throws Exception {
    var model = Class.forName("io.unitycatalog.server.delta.model." + arguments[0]);
    var mapper = new ObjectMapper();
    var given = mapper.readTree(System.in);
    // Types need a reader of the server's own, and the relay leaves them as they are.
    if (given.get("metadata") instanceof ObjectNode table) table.remove("columns");
    var kept = mapper.readTree(mapper.writeValueAsString(mapper.treeToValue(given, model)));
    given.fieldNames().forEachRemaining(kept::required);
  }
}
