"""A new reference row, and a backfill that refers to it and must run exactly once."""

from django.db import migrations, models


def assign_plans(apps, schema_editor):
    plan = apps.get_model("shop", "Plan").objects.create(name="gold")
    apps.get_model("shop", "Item").objects.update(plan=plan, price=models.F("price") * 100)


class Migration(migrations.Migration):
    dependencies = [("shop", "0001_initial")]
    operations = [
        migrations.AddField(
            "Item", "plan", models.ForeignKey("shop.Plan", models.PROTECT, null=True)
        ),
        migrations.RunPython(assign_plans),
    ]
