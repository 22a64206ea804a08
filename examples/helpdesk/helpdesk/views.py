"""The views of one account. The middleware has pinned it, so nothing here knows about shards."""

import hashlib
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import Http404, HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.views import View

from .models import Activity, Attachment, Label, Membership, Ticket


class AccountView(View):
    """Admits the account's members, and logs each change."""

    def dispatch(self, request: HttpRequest, slug: str, **arguments: object) -> JsonResponse:
        self.account = request.account
        if self.account is None:
            raise Http404
        if not self.account.membership_set.filter(user_id=request.user.id).exists():
            raise PermissionDenied
        response = super().dispatch(request, **arguments)
        if request.method != "GET" and response.status_code == 200:
            Activity.objects.create(account=self.account, action=f"{request.method} {request.path}")
        return response

    def get_ticket(self, ticket_id: int) -> Any:
        return get_object_or_404(Ticket, account=self.account, id=ticket_id)

    def get_attachment(self, attachment_id: int) -> Any:
        return get_object_or_404(Attachment, ticket__account=self.account, id=attachment_id)


class Members(AccountView):
    def post(self, request: HttpRequest) -> JsonResponse:
        user = User.objects.create_user(request.POST["username"], password=request.POST["password"])
        return JsonResponse({"id": Membership.objects.create(account=self.account, user=user).id})


class Labels(AccountView):
    def post(self, request: HttpRequest) -> JsonResponse:
        return JsonResponse({"id": self.account.label_set.create(name=request.POST["name"]).id})


class Tickets(AccountView):
    def post(self, request: HttpRequest) -> JsonResponse:
        label = get_object_or_404(Label, Q(account=self.account) | Q(account=None),
                                  name=request.POST["label"])
        ticket = Ticket.objects.create(account=self.account, author=request.user, label=label,
                                       title=request.POST["title"])
        return JsonResponse({"id": ticket.id})


class TicketDetail(AccountView):
    def get(self, request: HttpRequest, ticket_id: int) -> JsonResponse:
        def list_comments(subject: Any) -> list[str]:
            return list(subject.comments.order_by("id").values_list("body", flat=True))

        ticket = self.get_ticket(ticket_id)
        return JsonResponse({
            "title": ticket.title, "author": ticket.author.username, "label": ticket.label.name,
            "is_closed": ticket.is_closed, "comments": list_comments(ticket),
            "attachments": [{"sha256": hashlib.sha256(attachment.content).hexdigest(),
                             "comments": list_comments(attachment)}
                            for attachment in ticket.attachments.order_by("id")]})

    def post(self, request: HttpRequest, ticket_id: int) -> JsonResponse:
        ticket = self.get_ticket(ticket_id)
        ticket.is_closed = request.POST["state"] == "closed"
        ticket.save(update_fields=["is_closed"])
        return JsonResponse({})


class Attachments(AccountView):
    def post(self, request: HttpRequest, ticket_id: int) -> JsonResponse:
        attachment = self.get_ticket(ticket_id).attachments.create(content=request.body)
        return JsonResponse({"id": attachment.id})


class AttachmentDetail(AccountView):
    def delete(self, request: HttpRequest, attachment_id: int) -> JsonResponse:
        self.get_attachment(attachment_id).delete()
        return JsonResponse({})


class Comments(AccountView):
    def post(self, request: HttpRequest, ticket_id: int | None = None,
             attachment_id: int = 0) -> JsonResponse:
        subject = self.get_ticket(ticket_id) if ticket_id else self.get_attachment(attachment_id)
        comment = subject.comments.create(author=request.user, body=request.POST["body"])
        return JsonResponse({"id": comment.id})


class Ratings(AccountView):
    def post(self, request: HttpRequest, ticket_id: int) -> JsonResponse:
        rating = self.get_ticket(ticket_id).ratings.create(stars=request.POST["stars"])
        return JsonResponse({"id": rating.id})
