"""The bundled themes, one TOML file each."""
