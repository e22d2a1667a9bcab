"""A command's connection to the cluster's own API, as an administrator."""

import contextlib

from moorage.clients.kube.api import Api
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import pki
from moorage.frontends.cluster.state.folder import KUBECONFIG, ClusterRecord
from moorage.support.errors import UserError

_LOGIN_LIFE = 24 * 3600


class AdminConnection(contextlib.AsyncExitStack):
    """Connects to the cluster's API when it is first asked to, since a new cluster has no address before that."""

    def __init__(self, session: CommandSession, record: ClusterRecord) -> None:
        super().__init__()
        self._session = session
        self._record = record
        self._connected: ClusterClient | None = None

    async def kubernetes(self) -> ClusterClient:
        """Returns the client, and if need be issues a certificate for it."""
        if self._connected is None:
            session, ca = self._session, self._record.keys.ca
            user = pki.administrator(ca, session.clock.now(), _LOGIN_LIFE)
            session.state.write(KUBECONFIG, pki.kubeconfig(session.name, self._record.api_url(), ca, user))
            self.callback((session.state.path / KUBECONFIG).unlink, missing_ok=True)
            connection = await session.reach(str(session.state.path / KUBECONFIG))
            self.push_async_callback(connection.transport.close)
            api = Api(connection, session.clock)
            self._connected = ClusterClient(api, session.clock, session.timeout, session.progress.waiting)
        return self._connected

    async def require(self, consequence: str) -> ClusterClient:
        """Returns the API if it answers now, and otherwise raises an error that ends in `consequence`."""
        kubernetes = await self.kubernetes()
        if outage := await kubernetes.outage():
            raise UserError(f"the cluster's API does not answer ({outage}), so {consequence}")
        return kubernetes

    async def disconnect(self) -> None:
        """Closes the connections, which a load balancer keeps open even to a member that it has dropped."""
        self._connected = None
        await self.aclose()
