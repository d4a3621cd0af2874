"""Columns that a formula leaves out but that change what it means, judged by what they hold."""
