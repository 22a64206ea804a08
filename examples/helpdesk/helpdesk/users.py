"""The views that have no tenant."""

from django.contrib import auth
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

from pgreshard.django import pin_tenant

from .models import Account, Membership


@ensure_csrf_cookie
def get_session(request: HttpRequest) -> JsonResponse:
    return JsonResponse({"username": request.user.username})


@require_POST
def sign_up(request: HttpRequest) -> JsonResponse:
    user = User.objects.create_user(request.POST["username"], password=request.POST["password"])
    account = Account.objects.create(slug=request.POST["slug"])
    with pin_tenant(account.id):
        Membership.objects.create(account=account, user=user)
    auth.login(request, user)
    return JsonResponse({"id": account.id})


@require_POST
def log_in(request: HttpRequest) -> JsonResponse:
    user = auth.authenticate(username=request.POST["username"], password=request.POST["password"])
    if user is None:
        raise PermissionDenied
    auth.login(request, user)
    return JsonResponse({})


@require_POST
def change_password(request: HttpRequest) -> JsonResponse:
    if not request.user.is_authenticated or not request.user.check_password(request.POST["old"]):
        raise PermissionDenied
    request.user.set_password(request.POST["new"])
    request.user.save(update_fields=["password"])
    auth.update_session_auth_hash(request, request.user)
    return JsonResponse({})
