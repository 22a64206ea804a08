"""The first release."""

from django.db import migrations, models

CREATE_ACTIVITY = """
CREATE TABLE helpdesk_activity (
    id         bigserial,
    account_id bigint NOT NULL REFERENCES helpdesk_account,
    created_at timestamptz NOT NULL,
    action     text NOT NULL,
    PRIMARY KEY (account_id, created_at, id)
) PARTITION BY RANGE (created_at);
CREATE TABLE helpdesk_activity_archive PARTITION OF helpdesk_activity
    FOR VALUES FROM (MINVALUE) TO ('2026-01-01');
CREATE TABLE helpdesk_activity_recent PARTITION OF helpdesk_activity
    FOR VALUES FROM ('2026-01-01') TO (MAXVALUE);
"""


def make_id_field() -> tuple[str, object]:
    return "id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False,
                                     verbose_name="ID")


class Migration(migrations.Migration):
    initial = True
    dependencies = [("auth", "0012_alter_user_first_name_max_length"),
                    ("contenttypes", "0002_remove_content_type_name")]
    operations = [
        migrations.CreateModel("Account", [
            make_id_field(),
            ("slug", models.SlugField(unique=True))]),
        migrations.CreateModel("Membership", [
            make_id_field(),
            ("account", models.ForeignKey("helpdesk.Account", models.CASCADE)),
            ("user", models.ForeignKey("auth.User", models.CASCADE))],
            {"unique_together": {("account", "user")}}),
        migrations.CreateModel("Label", [
            make_id_field(),
            ("account", models.ForeignKey("helpdesk.Account", models.CASCADE, null=True)),
            ("name", models.CharField(max_length=50))]),
        migrations.CreateModel("Comment", [
            make_id_field(),
            ("content_type", models.ForeignKey("contenttypes.ContentType", models.PROTECT)),
            ("object_id", models.BigIntegerField(db_index=True)),
            ("author", models.ForeignKey("auth.User", models.PROTECT)),
            ("body", models.TextField())]),
        migrations.CreateModel("Ticket", [
            make_id_field(),
            ("account", models.ForeignKey("helpdesk.Account", models.CASCADE)),
            ("author", models.ForeignKey("auth.User", models.PROTECT)),
            ("label", models.ForeignKey("helpdesk.Label", models.PROTECT)),
            ("title", models.CharField(max_length=100)),
            ("is_closed", models.BooleanField(default=False))]),
        migrations.CreateModel("Attachment", [
            make_id_field(),
            ("ticket", models.ForeignKey("helpdesk.Ticket", models.CASCADE,
                                         related_name="attachments")),
            ("content", models.BinaryField())]),
        migrations.CreateModel("Activity", [
            make_id_field(),
            ("created_at", models.DateTimeField(auto_now_add=True)),
            ("action", models.TextField())],
            {"managed": False}),
        migrations.RunSQL([CREATE_ACTIVITY]),
        migrations.RunSQL(["INSERT INTO helpdesk_label (name) VALUES ('bug'), ('question')"],
                          hints={"home_only": True}),
    ]
