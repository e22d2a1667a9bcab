"""Web servers to put behind a load balancer."""

from moorage.frontends.cluster.settings.downloads import PYTHON_IMAGE
from tests.fakes.kube import service

_KEEP_ALIVE = """
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(sys.argv[1])))
        self.end_headers()
        self.wfile.write(sys.argv[1].encode())
http.server.ThreadingHTTPServer(("", 8080), Handler).serve_forever()
"""


def web_server(name, text, *, namespace="default", path="/index.html", **pod):
    """A Deployment whose Pods answer with this text."""
    script = f"mkdir -p $(dirname /tmp/www{path}) && echo {text} >/tmp/www{path} && exec httpd -f -p 8080 -h /tmp/www"
    container = {
        "name": "web",
        "image": "busybox:1",
        "command": ["sh", "-c", script],
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 2},
    }
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels},
        "spec": {"terminationGracePeriodSeconds": 0, "containers": [container], **pod},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"selector": {"matchLabels": labels}, "template": template},
    }


def keep_alive_server(name, text, **rest):
    """The same for steady requests through a node port. It leaves closing to the client, as most servers do.

    busybox closes first. kube-proxy's masquerade then now and again gives a new connection the port of one that the
    Pod still has in TIME_WAIT, and that hangs until the amphora tries again after 5 s, with no change to any pool.
    """
    deployment = web_server(name, text, **rest)
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    container.update(image=PYTHON_IMAGE, command=["python3", "-c", _KEEP_ALIVE, text])
    return deployment


def backend(name, type="ClusterIP", **fields):
    return service(name, [{"port": 80, "targetPort": "http"}], type=type, selector={"app": name}, **fields)
