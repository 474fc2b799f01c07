#!/usr/bin/env python3
"""Counts the language packages on which isoprof and syft agree. docs/growth.md has the method.

    beside_syft.py RECORD.json SYFT.json
"""
import json
import sys

ECOSYSTEMS = {"python": "python", "npm": "npm", "java-archive": "java", "gem": "ruby", "go-module": "go", "rust-crate": "rust"}


def key(ecosystem, name, version, path):
    # syft names a Java archive without its group, and has words for a version that it does not know.
    name = name.split(":")[-1] if ecosystem == "java" else name
    version = None if version in ("", "UNKNOWN", "(devel)") else version
    if ecosystem == "python":
        name = name.lower().replace("_", "-").replace(".", "-")
    return ecosystem, name, version, path


record, bill = (json.load(open(path)) for path in sys.argv[1:])
ours = {
    key(item["ecosystem"], item["name"], item["version"], item["path"])
    for item in record["parcels"][0]["language_packages"]["items"]
}
theirs = {
    key(ECOSYSTEMS[item["type"]], item["name"], item["version"], item["locations"][0]["path"])
    for item in bill["artifacts"]
    if item["type"] in ECOSYSTEMS
}
for ecosystem in sorted({package[0] for package in ours | theirs}):
    both, only_ours, only_theirs = (
        sorted((package for package in packages if package[0] == ecosystem), key=str)
        for packages in (ours & theirs, ours - theirs, theirs - ours)
    )
    print(f"{ecosystem}: {len(both)} in both, {len(only_ours)} only in isoprof, {len(only_theirs)} only in syft")
    for tool, packages in (("isoprof", only_ours), ("syft", only_theirs)):
        for package in packages:
            print(f"  only in {tool}:", *package[1:])
