"""Ordinary models: nothing here knows about shards."""

from django.contrib.auth.models import User
from django.contrib.contenttypes.fields import GenericForeignKey, GenericRelation
from django.contrib.contenttypes.models import ContentType
from django.db import models


class Account(models.Model):
    """The tenant."""
    slug = models.SlugField(unique=True)


class Membership(models.Model):
    account = models.ForeignKey(Account, models.CASCADE)
    user = models.ForeignKey(User, models.CASCADE)

    class Meta:
        unique_together = [("account", "user")]


class Label(models.Model):
    """A label with no account is built in, and every account may use it."""
    account = models.ForeignKey(Account, models.CASCADE, null=True)
    name = models.CharField(max_length=50)


class Comment(models.Model):
    """On a ticket or an attachment."""
    content_type = models.ForeignKey(ContentType, models.PROTECT)
    object_id = models.BigIntegerField(db_index=True)
    subject = GenericForeignKey()
    author = models.ForeignKey(User, models.PROTECT)
    body = models.TextField()


class Ticket(models.Model):
    account = models.ForeignKey(Account, models.CASCADE)
    author = models.ForeignKey(User, models.PROTECT)
    label = models.ForeignKey(Label, models.PROTECT)
    title = models.CharField(max_length=200)
    is_closed = models.BooleanField(default=False)
    comments = GenericRelation(Comment)


class Attachment(models.Model):
    ticket = models.ForeignKey(Ticket, models.CASCADE, related_name="attachments")
    content = models.BinaryField()
    comments = GenericRelation(Comment)


class Rating(models.Model):
    ticket = models.ForeignKey(Ticket, models.CASCADE, related_name="ratings")
    stars = models.SmallIntegerField()


class Activity(models.Model):
    """The log. Django cannot partition a table, so a migration creates it in SQL."""
    account = models.ForeignKey(Account, models.DO_NOTHING)
    created_at = models.DateTimeField(auto_now_add=True)
    action = models.TextField()

    class Meta:
        managed = False
