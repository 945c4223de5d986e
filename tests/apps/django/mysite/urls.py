import json
import os
import time
from pathlib import Path

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path


def create_order(request: HttpRequest) -> HttpResponse:
    order_id = json.loads(request.body)["id"]
    time.sleep(0.005)
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(f"order {order_id}\n")
    return JsonResponse({"id": order_id, "port": os.environ["PORT"]})


def get_status(_request: HttpRequest) -> HttpResponse:
    return HttpResponse("Django")


urlpatterns = [path("orders", create_order), path("healthz", get_status), path("", get_status)]
