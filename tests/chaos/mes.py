"""The callers: four lines that send parts to two gateways at a fixed rate, whatever comes back."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count, cycle
from queue import SimpleQueue
from random import Random
from threading import Event, Lock, Thread

import grpc

from chaos.evidence import Call, Name
from chaos.parts import make_impostor, make_part, view_message
from linewarden.contract.v1.inspection_pb2 import InspectRequest, InspectViewsRequest
from linewarden.contract.v1.inspection_pb2_grpc import InspectionServiceStub
from linewarden.gateway.client import open_channel

# Each line's recipe, and whether it streams its views, one to each gateway.
LINES = {
    "filler": ("single", False),
    "capper/2": ("single", False),
    "press": ("pair", False),
    "lathe": ("pair", True),
}

# What else is sent under a part's id, by weight.
_SEQUELS = {"nothing": 85, "repeat": 5, "impostor": 5, "rival": 2, "rework": 3}
_RETRIES, _RETRY_S = 3, 0.2
_CODES = {code.value[0]: code.name for code in grpc.StatusCode}


@contextmanager
def sending(addresses, rate, timeout_s, log, lot="A"):
    """Parts flow while this is open. `log` is given each `Call` as it ends, from any thread."""
    with ExitStack() as stack:
        channels = [stack.enter_context(open_channel(address)) for address in addresses]
        mes = Mes([InspectionServiceStub(channel) for channel in channels], timeout_s, log)
        stack.callback(mes.close)
        with ThreadPoolExecutor(1) as pool:
            belt = pool.submit(mes.run, rate, lot)
            try:
                yield mes
            finally:
                mes.stopping.set()
                belt.result()


class Mes:
    def __init__(self, stubs, timeout_s, log):
        self._stubs, self._timeout_s, self._log = stubs, timeout_s, log
        self._streams = [_Stream(stub) for stub in stubs]
        self._lock, self._pool = Lock(), ThreadPoolExecutor(4096)  # so that no part waits for one
        self.stopping = Event()
        self.parts = 0

    def run(self, rate, lot):
        """Until it is stopped, and every part has had its last answer."""
        start, lives = time.monotonic(), []
        for number, line in zip(count(), cycle(LINES)):
            if self.stopping.wait(start + number / rate - time.monotonic()):
                break
            self.parts += 1
            lives = [life for life in lives if not life.done() or life.exception()]
            lives.append(self._pool.submit(self._life, Name(line, f"{lot}-{number}", 0)))
        for life in lives:
            life.result()

    def close(self):
        for stream in self._streams:
            stream.close()
        self._pool.shutdown()

    def _life(self, name):
        random = Random(name.part_id)
        recipe, streamed = LINES[name.line]
        part, gateway = make_part(name, recipe, random), random.randrange(2)
        (sequel,) = random.choices(list(_SEQUELS), list(_SEQUELS.values()))
        if sequel == "rival" and not streamed and part.truth != "incomplete":
            rival = self._pool.submit(self._send, make_impostor(part, random), 1 - gateway, False)
            self._send(part, gateway, False)
            rival.result()
        # After an error a view may still be on its way, and nobody could say whose it is.
        elif self._send(part, gateway, True):
            time.sleep(random.uniform(0, 1) ** 2)
            if sequel == "repeat":
                self._send(part, 1 - gateway, False)
            elif sequel == "impostor":
                self._send(make_impostor(part, random), random.randrange(2), False)
            elif sequel == "rework":
                self._send(make_part(name._replace(attempt=1), recipe, random), gateway, True)

    def _send(self, part, gateway, fresh):
        """Whether it got its verdict without an error."""
        if not LINES[part.name.line][1]:
            return self._ask(part, None, gateway, fresh)
        views = enumerate(part.frames, gateway)
        asked = [self._pool.submit(self._ask, part, view, at % 2, fresh) for at, view in views]
        answered = [each.result() for each in asked]
        return all(answered)

    def _ask(self, part, view, gateway, fresh):
        """After an error, the whole part goes to the other gateway."""
        for retry in range(1 + _RETRIES):
            sent = time.time()
            verdict, error = self._view(part, view, gateway) if view else self._whole(part, gateway)
            self._log(Call(part, gateway, bool(view), fresh, sent, time.time(), verdict, error))
            if error in ("", "ALREADY_EXISTS"):
                return not error and not retry
            view, gateway, fresh = None, 1 - gateway, False
            time.sleep(retry * _RETRY_S)
        return False

    def _whole(self, part, gateway):
        views = [view_message(part, view) for view in part.frames]
        request = InspectRequest(**part.name._asdict(), recipe=part.recipe, views=views)
        try:
            return self._stubs[gateway].Inspect(request, self._timeout_s).verdict, ""
        except grpc.RpcError as error:
            return None, error.code().name

    def _view(self, part, view, gateway):
        message = view_message(part, view)
        request = InspectViewsRequest(**part.name._asdict(), recipe=part.recipe, view=message)
        with self._lock:
            if self._streams[gateway].error:
                self._streams[gateway] = _Stream(self._stubs[gateway])
            answer = self._streams[gateway].send(request)
        try:
            return answer.result(self._timeout_s)
        except TimeoutError:
            return None, "DEADLINE_EXCEEDED"


class _Stream:
    """One InspectViews, until it breaks. It has at most one view of a name unanswered."""

    def __init__(self, stub):
        self._requests, self._awaited, self._lock = SimpleQueue(), {}, Lock()
        self._answers = stub.InspectViews(iter(self._requests.get, None))
        self.error = ""
        Thread(target=self._read, daemon=True).start()

    def send(self, request):
        """A future of the verdict and the error."""
        answer = Future()
        with self._lock:
            if self.error:
                answer.set_result((None, self.error))
            else:
                self._awaited[Name.of(request)] = answer
                self._requests.put(request)
        return answer

    def close(self):
        self._answers.cancel()

    def _read(self):
        try:
            for answer in self._answers:
                if answer.HasField("verdict"):
                    name, result = Name.of(answer.verdict), (answer.verdict, "")
                else:
                    name, result = Name.of(answer.refusal), (None, _CODES[answer.refusal.code])
                self._awaited.pop(name).set_result(result)
        except grpc.RpcError as error:
            with self._lock:
                self.error = error.code().name
            self._requests.put(None)
            for awaited in self._awaited.values():
                awaited.set_result((None, self.error))
