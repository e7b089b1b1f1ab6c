"""A plant's services in this process, on real servers and without Ray."""

from contextlib import ExitStack
from itertools import count

import redis

from linewarden.gateway.admin import RecipeAdmin
from linewarden.plant import aggregator, archiver, gateway, preprocess
from support.servers import on_own_loop

SERVICES = {
    "gateway": gateway.serving,
    "preprocess": preprocess.working,
    "aggregator": aggregator.working,
    "archiver": archiver.working,
}


class Stages:
    def __init__(self, settings):
        self.settings = settings
        self.queue = redis.Redis.from_url(settings.queue_urls[0])
        self._numbers, self._running = count(), []

    def start(self, name, **settings):
        """Returns a gateway's address."""
        own = {"folder": self.settings.folder / str(next(self._numbers)), "listen": "127.0.0.1:0"}
        service = SERVICES[name](self.settings.model_copy(update=own | settings))
        stack = ExitStack()
        self._running.append((name, stack))
        return stack.enter_context(on_own_loop(service))

    def stop(self, name):
        """The one of this name that was started first."""
        entry = next(entry for entry in self._running if entry[0] == name)
        self._running.remove(entry)
        entry[1].close()

    def serve(self, *recipes, **settings):
        """Everything but an archiver, with these recipes active. Returns the gateway's address."""
        self.settings = self.settings.model_copy(update=settings)
        address = self.start("gateway")
        self.start("aggregator")
        self.start("preprocess")
        with RecipeAdmin(address) as admin:
            for recipe in recipes:
                admin.activate(admin.push(recipe.folder))
        return address

    def leftovers(self):
        """The queue's keys that belong to parts."""
        kinds = b"sending", b"flight", b"frame", b"views", b"lines"
        return [key for key in self.queue.scan_iter() if key.startswith(kinds)]

    def close(self):
        with ExitStack() as stack:
            for _, service in reversed(self._running):
                stack.push(service)
