"""The schema before sharding."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("contenttypes", "0002_remove_content_type_name")]
    operations = [
        migrations.CreateModel(
            "Plan",
            [("id", models.AutoField(primary_key=True)), ("name", models.TextField(unique=True))],
            options={"db_table": "plans"},
        ),
        migrations.CreateModel(
            "Account",
            [("id", models.AutoField(primary_key=True))],
            options={"db_table": "accounts"},
        ),
        migrations.CreateModel(
            "Item",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("account", models.ForeignKey("shop.Account", models.CASCADE)),
                ("price", models.IntegerField()),
            ],
            options={"db_table": "items"},
        ),
    ]
