"""The network between a client and the model: latency, faults on the way, and timeouts."""

import asyncio
from contextlib import asynccontextmanager

from moorage.support.http import Stream, TransportError
from tests.fakes.cloud import rates
from tests.fakes.cloud.faults import Fault

NO_FAULT = Fault("", effect=True)


class ModelTransport:
    def __init__(self, cloud, client):
        self.cloud = cloud
        self.client = client
        self.closed = False

    async def send(self, request):
        cloud = self.cloud
        if self.closed:
            raise TransportError("the transport is closed", sent=False)
        call = cloud.front.receive(request, self.client)
        if call is None:
            cloud.strays.append(request)
            raise TransportError(f"no such host: {request.url}", sent=False)
        fault = cloud.fault_for(call) or NO_FAULT
        latency = cloud.latency(call, cloud.dice) if callable(cloud.latency) else cloud.latency
        if fault.breaks == "refused":
            await asyncio.sleep(latency / 2)
            raise TransportError("connection refused", sent=False)

        # The timer belongs to the loop, so the request arrives even if this task is cancelled.
        loop = asyncio.get_running_loop()
        outward = latency / 2 + fault.delay + rates.of_write(cloud.rates, call)
        back = latency / 2 + fault.reply_delay
        answered = loop.create_future()
        loop.call_later(outward, self._arrive, call, fault, answered)
        try:
            if fault.breaks == "reset" and fault.delay:
                await asyncio.sleep(latency)
                raise TransportError("connection reset", sent=True)
            if outward > request.timeout:
                await asyncio.sleep(request.timeout)
                raise TransportError("timed out", sent=True)
            response = await answered
            back += rates.of_read(cloud.rates, call, response) if response else 0
            if fault.breaks == "silence" or outward + back > request.timeout:
                await asyncio.sleep(request.timeout - outward)
                raise TransportError("timed out", sent=True)
            if back:
                await asyncio.sleep(back)
            if fault.breaks == "reset":
                raise TransportError("connection reset", sent=True)
            return response
        finally:
            answered.cancel()

    def _arrive(self, call, fault, answered):
        try:
            response = self.cloud.front.answer(call, fault)
        except BaseException as error:
            # The caller may swallow it or be gone, and a broken invariant must not go unnoticed.
            if isinstance(error, Exception):
                self.cloud.errors.append(error)
            if not answered.done():
                answered.set_exception(error)
        else:
            if not answered.done():
                answered.set_result(response)

    @asynccontextmanager
    async def stream(self, request):
        response = await self.send(request)

        async def chunks():
            yield response.body

        yield Stream(response.status, response.headers, chunks())

    async def close(self):
        self.closed = True
