"""The HTTP interface: form fields in, JSON out."""

from django.urls import include, path

from . import users, views

urlpatterns = [
    path("session", users.get_session),
    path("signup", users.sign_up),
    path("login", users.log_in),
    path("password", users.change_password),
    path("accounts/<slug:slug>/", include([
        path("members", views.Members.as_view()),
        path("labels", views.Labels.as_view()),
        path("tickets", views.Tickets.as_view()),
        path("tickets/<int:ticket_id>", views.TicketDetail.as_view()),
        path("tickets/<int:ticket_id>/attachments", views.Attachments.as_view()),
        path("tickets/<int:ticket_id>/comments", views.Comments.as_view()),
        path("tickets/<int:ticket_id>/ratings", views.Ratings.as_view()),
        path("attachments/<int:attachment_id>", views.AttachmentDetail.as_view()),
        path("attachments/<int:attachment_id>/comments", views.Comments.as_view()),
    ])),
]
