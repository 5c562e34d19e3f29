"""Reads the properties of an XMP packet, and writes a new one."""

import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal
from xml.etree import ElementTree
from xml.sax.saxutils import escape

Form = Literal["text", "Alt", "Seq", "Bag"]  # Alt is one text in several languages

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "cc": "http://creativecommons.org/ns#",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "GPano": "http://ns.google.com/photos/1.0/panorama/",
}
_PREFIXES = {"{" + address: prefix for prefix, address in NAMESPACES.items()}
_RDF, _RESOURCE = (f"{{{NAMESPACES['rdf']}}}{name}" for name in ("RDF", "resource"))
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


def read_properties(xmp: str) -> dict[str, list[str]]:
    """By the usual prefix and name. Only the photo's own: nested ones describe its regions, or other photos."""
    found = {}
    for description in _descriptions(xmp):
        attributes = ((name, [value]) for name, value in description.items())
        for name, values in (*attributes, *((element.tag, _values(element)) for element in description)):
            address, _, local = name.rpartition("}")
            if address in _PREFIXES:
                found[f"{_PREFIXES[address]}:{local}"] = values
    return found


def packet(properties: Mapping[str, tuple[Form, Sequence[str]]]) -> bytes:
    if not properties:
        return b""
    prefixes = dict.fromkeys(name.partition(":")[0] for name in properties)
    declared = "".join(f' xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in prefixes)
    body = "".join(f"<{name}>{_content(*value)}</{name}>" for name, value in properties.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">'
        f'<rdf:Description rdf:about=""{declared}>{body}</rdf:Description></rdf:RDF></x:xmpmeta>'
    ).encode()


def _descriptions(xmp: str) -> list[ElementTree.Element]:
    """Stops at the end of the RDF, since padding and stray bytes often follow."""
    if "<!DOCTYPE" not in xmp:  # XMP has none, and its entities could expand without bound
        with suppress(ElementTree.ParseError, ValueError):
            for _, element in ElementTree.iterparse(io.StringIO(xmp[max(0, xmp.find("<")) :])):
                if element.tag == _RDF:
                    return list(element)
    return []


def _values(element: ElementTree.Element) -> list[str]:
    """The default language comes first."""
    items = sorted(element.iterfind("*/rdf:li", NAMESPACES), key=lambda item: item.get(_LANGUAGE) != "x-default")
    return [item.get(_RESOURCE) or item.text or "" for item in items or [element]]


def _content(form: Form, values: Sequence[str]) -> str:
    if form == "text":
        return escape(values[0])
    language = ' xml:lang="x-default"' if form == "Alt" else ""
    items = "".join(f"<rdf:li{language}>{escape(value)}</rdf:li>" for value in values)
    return f"<rdf:{form}>{items}</rdf:{form}>"
