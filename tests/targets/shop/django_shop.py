"""A Django site with middleware and a decorator of its own. `orders` is the slow view."""

import functools

import backend
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="only for tests",
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        f"{__name__}.Audit",
        "django.middleware.common.CommonMiddleware",
    ],
)


class Audit:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        return self.get_response(request)


def logged(view):
    @functools.wraps(view)
    def wrapper(request):
        return view(request)

    return wrapper


@logged
def orders(request):
    return HttpResponse(backend.ask_the_warehouse())


@logged
def prices(request):
    return HttpResponse(str(backend.add_up()))


urlpatterns = [path("orders", orders), path("prices", prices)]
application = get_wsgi_application()
