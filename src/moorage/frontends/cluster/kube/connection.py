"""A command's connection to the cluster's own API, as an administrator."""

import contextlib

from moorage.clients.kube.api import Api
from moorage.frontends.cluster.kube.client import ClusterClient
from moorage.frontends.cluster.session import CommandSession
from moorage.frontends.cluster.state import pki
from moorage.frontends.cluster.state.record import ClusterRecord
from moorage.support.errors import UserError

_LOGIN_LIFE = 14 * 86400  # a rollout of 500 servers takes days; the key is only in memory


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
            connection = await session.reach(self._record.api_url(), ca.public, user)
            self.push_async_callback(connection.transport.close)
            api = Api(connection, session.clock, guard=session.state.guard)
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
