"""Kilo's database, which has OpenCode's tables."""

from collections.abc import Collection

from agenteye.engine.readers.opencode.reader import TABLES, OpenCodeReader, is_kilo


class KiloReader(OpenCodeReader):
    name = "kilo"
    title = "Kilo"

    @staticmethod
    def claims(path: str, tables: Collection[str]) -> bool:
        return TABLES.issubset(tables) and is_kilo(path, tables)
