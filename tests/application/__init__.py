"""The example application, from one database to several."""
