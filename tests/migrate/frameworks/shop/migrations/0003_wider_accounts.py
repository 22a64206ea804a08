"""A constraint that needs the backfill, a wider tenant column, and a new table."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("shop", "0002_plans")]
    operations = [
        migrations.AlterField("Item", "plan", models.ForeignKey("shop.Plan", models.PROTECT)),
        migrations.AlterField("Account", "id", models.BigAutoField(primary_key=True)),
        migrations.CreateModel(
            "Tag",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("account", models.ForeignKey("shop.Account", models.CASCADE)),
            ],
            options={"db_table": "tags"},
        ),
    ]
