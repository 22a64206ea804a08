"""A later release: a new table, a wider column, a new column and a new built-in row."""

from django.db import migrations, models


class Migration(migrations.Migration):
    # One transaction that locks several busy tables could deadlock with a request.
    atomic = False
    dependencies = [("helpdesk", "0001_initial")]
    operations = [
        migrations.CreateModel("Rating", [
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False,
                                       verbose_name="ID")),
            ("ticket", models.ForeignKey("helpdesk.Ticket", models.CASCADE,
                                         related_name="ratings")),
            ("stars", models.SmallIntegerField())]),
        migrations.AlterField("Ticket", "title", models.CharField(max_length=200)),
        migrations.RunSQL(["ALTER TABLE helpdesk_activity ADD source text NOT NULL DEFAULT 'web'"]),
        migrations.RunSQL(["INSERT INTO helpdesk_label (name) VALUES ('praise')"],
                          hints={"home_only": True}),
    ]
