"""Base paths in a local stand-in for S3. Every client has its endpoint and keys, so none looks for a cloud."""

import json
import subprocess

import boto3
import botocore.config
import pytest
from moto.server import ThreadedMotoServer
from served import BINARY, free_ports, model_list, publish, wait_for

KEYS = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "us-east-1"}


@pytest.fixture(scope="module")
def store():
    [port] = free_ports(1)
    moto = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    moto.start()
    client = boto3.client(
        "s3",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id="key",
        aws_secret_access_key="secret",
        region_name="us-east-1",
        config=botocore.config.Config(proxies={}),
    )
    client.create_bucket(Bucket="models", ACL="public-read")
    yield client
    moto.stop()


def upload(store, model, prefix, leave_out=None):
    # Consoles store an empty object for each folder.
    files = {f"{prefix}/{folder}": b"" for folder in ("", "assets/", "variables/")}
    files |= {f"{prefix}/{path.relative_to(model)}": path.read_bytes() for path in model.rglob("*") if path.is_file()}
    for key, content in files.items():
        if key.rpartition("/")[2] != leave_out:
            store.put_object(Bucket="models", Key=key, Body=content, ACL="public-read")


def environment(kind, endpoint):
    account = {
        "gcs_base_url": endpoint,
        "disable_oauth": True,
        "client_email": "",
        "private_key": "",
        "private_key_id": "",
    }
    return {
        "aws": KEYS | {"AWS_ENDPOINT_URL": endpoint},
        "tensorflow": KEYS | {"S3_ENDPOINT": endpoint.removeprefix("http://"), "S3_USE_HTTPS": "0"},
        # Google's XML API lists and reads as S3 does.
        "google": {"GOOGLE_SERVICE_ACCOUNT_KEY": json.dumps(account), "GOOGLE_SKIP_SIGNATURE": "true"},
    }[kind]


@pytest.mark.parametrize(("scheme", "kind"), [("s3", "aws"), ("s3", "tensorflow"), ("gs", "google")])
def test_versions_come_from_a_bucket_once_they_are_whole(store, start, scale, tmp_path, scheme, kind):
    base, downloads = f"{scheme}://models/{kind}/m", tmp_path / "downloads"
    downloads.mkdir()
    upload(store, scale(1), f"{kind}/m/1")
    variables = environment(kind, store.meta.endpoint_url) | {"TMPDIR": str(downloads)}
    server = start("--model_name=m", f"--model_base_path={base}", environment=variables)
    assert server.factor() == 1
    upload(store, scale(2), f"{kind}/m/2", leave_out="variables.index")
    wait_for(lambda: server.states("m").get(2) == "END")
    assert (f"{base}/2" in server.statuses("m")[2]["status"]["error_message"], server.factor()) == (True, 1)
    upload(store, scale(2), f"{kind}/m/2")
    wait_for(lambda: server.factor() == 2 and not list(downloads.iterdir()))


def test_a_missing_bucket_stalls_no_other_model(store, start, scale, tmp_path):
    (tmp_path / "models").write_text(model_list(absent="s3://absent/m", m=publish(scale(1), tmp_path / "m", 1).parent))
    server = start(f"--model_config_file={tmp_path}/models", environment=environment("aws", store.meta.endpoint_url))
    assert (server.factor(), "NoSuchBucket" in server.get("/v1/models/absent")[1]["error"]) == (1, True)


def test_a_lock_of_a_folder_holds_for_its_copy_in_a_bucket(store, start, scale, tmp_path):
    version = publish(scale(1), tmp_path / "m", 1)
    (version / "empty").touch()
    subprocess.run([BINARY, "lock", "m"], cwd=tmp_path, check=True, timeout=60)
    upload(store, version, "locked/m/1")
    flags = ["--model_name=m", "--model_base_path=s3://models/locked/m", f"--locked={tmp_path}/tfuse.lock"]
    assert start(*flags, environment=environment("aws", store.meta.endpoint_url)).factor() == 1
