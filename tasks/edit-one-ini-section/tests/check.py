import configparser
import sys

config = configparser.ConfigParser()
config.read("service.ini")
sys.exit({name: dict(config[name]) for name in config.sections()} != {
    "database": {"name": "orders", "timeout": "10", "retries": "2"},
    "cache": {"timeout": "45", "size": "256"},
    "mail": {"timeout": "10"},
})
