"""The open-source Unity Catalog server, with local tables and no authentication."""

import http.client
import json
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from tests.cloud import servers

API = "/api/2.1/unity-catalog"
JARS = Path(sys.prefix, "unity/jars/*")


def ask(port, method, path, body=None, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request(method, path, body, headers or {"content-type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


@contextmanager
def running(home):
    """Yields its port."""
    port = servers.free_port()
    (settings := home / "etc/conf").mkdir(parents=True)
    (settings / "server.properties").write_text("server.env=dev\nserver.authorization=disable\n")
    (settings / "hibernate.properties").write_text(
        "hibernate.connection.driver_class=org.h2.Driver\nhibernate.connection.url=jdbc:h2:mem:uc;DB_CLOSE_DELAY=-1\n"
    )
    main = "io.unitycatalog.server.UnityCatalogServer"
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", JARS, main, "--port", str(port)]
    with servers.listening(command, port, cwd=home, env=servers.clean_environment()):
        catalog = {"name": "unity", "storage_root": (home / "tables").as_uri()}
        assert ask(port, "POST", f"{API}/catalogs", json.dumps(catalog))[0] == 200
        yield port
