"""Usage: leaky_site.py django faulty|healthy. A Django site whose signal receiver keeps every
request's response, or only the last few."""

import sys
from wsgiref.simple_server import WSGIRequestHandler, make_server

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.dispatch import Signal, receiver
from django.http import HttpResponse
from django.urls import path

AUDIT = []
served = Signal()


@receiver(served)
def audit(request, response, **_):
    AUDIT.append((request, response))
    if sys.argv[2] == "healthy":
        del AUDIT[:-10]


def report(request):
    response = HttpResponse("x" * 80_000)
    served.send(sender=None, request=request, response=response)
    return response


class Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


urlpatterns = [path("", report)]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="test")
server = make_server("127.0.0.1", 0, get_wsgi_application(), handler_class=Quiet)
print(server.server_port, flush=True)
server.serve_forever()
