import gzip
import json

import pyarrow as pa
import pytest

from agefm.infra.source.key_list import read_keys
from agefm.infra.source.listing import Source
from agefm.infra.storage import open_storage
from agefm.infra.storage.parquet import parquet_bytes
from agefm_core.errors import UsageError
from tests.support.results import consistent
from tests.support.runs import fill, run

KEYS = ["a, 1.jpg", "sub/é.jpg"]
BARE, FULL = [(key, None, None) for key in KEYS], [(KEYS[0], 5, "x"), (KEYS[1], 6, "y")]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a, 1.jpg\nsub/é.jpg", BARE),
        ('\ufeff Key \r\n"a, 1.jpg"\r\n\r\n sub/é.jpg \r\n', BARE),
        ("path\ra, 1.jpg\rsub/é.jpg\r", BARE),
        (',path\n0,"a, 1.jpg"\n1,sub/é.jpg', BARE),
        ('"a, 1.jpg",5,x\nsub/é.jpg,6,"""y"""', FULL),
        ("sep=;\nExport of Monday\nETag; Size ;KEY\nx;5.0;a, 1.jpg\n;;\ny;6;sub/é.jpg", FULL),
        (gzip.compress("a, 1.jpg\t5\tx\nsub/é.jpg\t6\ty".encode()), FULL),
        (parquet_bytes(pa.table({"anything": [*KEYS, None]})), BARE),
        (parquet_bytes(pa.table({"e_tag": ["x", "y"], "Key": KEYS, "size": [5, 6]})), FULL),
    ],
    ids=range(9),
)
def test_lists_as_people_save_them(tmp_path, content, expected):
    (tmp_path / "keys").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert [key[:3] for key in read_keys(f"{tmp_path}/keys")] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "names no files"),
        (b"caf\xe9.jpg", "UTF-8"),
        ("a.jpg".encode("utf-16-le"), "UTF-8"),
        (b"PAR1 cut short", "cannot be read"),
        (gzip.compress(b"a.jpg")[:-4], "cannot be read"),
        (b'key,size\n"a.jpg,1\nb.jpg,2', "quote is not closed"),
        (b"key,size\na,b.jpg,1", "more cells"),
        (parquet_bytes(pa.table({"a": ["a.jpg"], "b": [1]})), "called key or path"),
        *((key, "not a plain path") for key in (b"../up.jpg", b"/elsewhere/a.jpg", b"s3://b/a.jpg", b"link/a.jpg")),
    ],
    ids=range(12),
)
def test_a_bad_list_is_refused_with_its_cause(tmp_path, content, message):
    fill(tmp_path, "a.jpg")
    (tmp_path / "in/link").symlink_to(tmp_path)
    (tmp_path / "keys").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        Source(f"{tmp_path}/in", keys=f"{tmp_path}/keys").check()


def test_a_list_with_the_wrong_prefix_writes_no_rows(tmp_path):
    fill(tmp_path, "a.jpg", "b.jpg")
    (tmp_path / "keys").write_text("in/a.jpg\nin/b.jpg")
    with pytest.raises(UsageError, match=r"None of the keys .* such as 'in/a.jpg'"):
        run(tmp_path, keys=f"{tmp_path}/keys")
    assert consistent(tmp_path / "out") == {}


def test_a_list_touches_only_what_it_names(root):
    source, dest = fill(root, "old.jpg", "gone.jpg", "unlisted and gone.jpg"), open_storage(f"{root}/out")
    run(root)
    fill(root, "new.jpg", "sub/full.jpg", "unlisted.jpg")
    source.delete("gone.jpg")
    source.delete("unlisted and gone.jpg")
    listed = f"./new.jpg\nnew.jpg\n{source.uri}/sub/full.jpg\nsub/\nmissing.jpg\ngone.jpg"
    open_storage(root).write("keys.csv", listed.encode())
    assert run(root, keys=f"{root}/keys.csv") == {"new.jpg", "sub/full.jpg", "missing.jpg"}
    assert consistent(dest.uri)["missing.jpg"]["cause"] == "missing"
    assert dest.exists("photos/gone.jpg")
    assert run(root, keys=f"{root}/keys.csv", prune=True) == {"missing.jpg"}
    kept = {"old.jpg", "unlisted and gone.jpg", "new.jpg", "sub/full.jpg", "missing.jpg"}
    assert consistent(dest.uri).keys() == kept
    assert run(root) == {"unlisted.jpg"}


def test_an_inventory_stands_in_for_every_request_to_source(proxy, bucket):
    source, top = fill(f"s3://{bucket}", "a b+.jpg", "old.jpg"), open_storage(f"s3://{bucket}")
    etag = source.stat("a b+.jpg").version
    lines = [
        f'"{bucket}","in/a+b%2B.jpg","true","false","8","{etag}"',
        f'"{bucket}","in/old.jpg","false","false","7","x"',
        f'"{bucket}","in/old.jpg","true","true","",""',
        f'"{bucket}","other/c.jpg","true","false","1","x"',
    ]
    top.write("inventory/data/1.csv.gz", gzip.compress("\n".join(lines).encode()))
    schema = "Bucket, Key, IsLatest, IsDeleteMarker, Size, ETag"
    manifest = {"fileFormat": "CSV", "fileSchema": schema, "files": [{"key": "inventory/data/1.csv.gz"}]}
    top.write("inventory/today/manifest.json", json.dumps(manifest).encode())
    listed = Source(source.uri, keys=f"{top.uri}/inventory/today/manifest.json")
    proxy.seen.clear()
    assert [entry[:3] for entry in listed.entries()] == [("a b+.jpg", 8, etag)]
    assert all("inventory" in path for _, path in proxy.seen)
    alone = Source(source.uri, keys=f"{top.uri}/inventory/data/1.csv.gz")
    assert next(alone.entries())[:3] == ("a b+.jpg", 8, etag)
