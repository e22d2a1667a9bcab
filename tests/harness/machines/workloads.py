"""Web servers to put behind a load balancer."""

from tests.fakes.kube import service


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


def backend(name, type="ClusterIP", **fields):
    return service(name, [{"port": 80, "targetPort": "http"}], type=type, selector={"app": name}, **fields)
