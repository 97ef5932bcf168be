"""Storage options, credentials, and errors that show none of them."""

import base64
import itertools
import json
import re
import subprocess
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs

import pyarrow as pa
import pytest

import ebro
from ebro import DeltaTable
from support import run_python, values
from tests.cloud import mocks
from tests.cloud.servers import SECRET, free_port

ROWS = {"id": [1]}


@pytest.fixture
def certificate(tmp_path):
    return mocks.make_certificate(tmp_path)


def key_ids(mock):
    return {
        re.search(r"Credential=([^/]+)", it.headers["authorization"])[1]
        for it in mock.requests
        if it.key or it.query
    }


def without_keys(mock):
    return {"endpoint": mock.url, "allow_http": True}


@pytest.mark.parametrize(
    "names",
    [
        "AWS_ENDPOINT_URL AWS_ALLOW_HTTP AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY",
        "aws_endpoint allow_http aws_access_key_id aws_secret_access_key",
        "Endpoint_Url Aws_Allow_Http Access_Key_Id Secret_Access_Key",
    ],
)
def test_options_have_the_names_of_delta_rs(s3, names):
    options = dict(zip(names.split(), (f"{it}\n" for it in s3.options.values()), strict=True))
    options |= {
        "aws_s3_force_path_style": "true",
        "AWS_S3_ALLOW_UNSAFE_RENAME": "true",
        "conditional_put": "etag",
        "aws_session_token": None,
    }
    ebro.write(s3.uri.replace("s3:", "S3A:") + "//", ROWS, storage_options=options)
    assert all(it.headers["if-none-match"] == "*" for it in s3.requests if it.is_commit)
    assert values(DeltaTable(s3.uri, storage_options=options)) == [1]


def test_options_come_before_the_environment_and_do_not_mix_with_its_credentials(s3, monkeypatch):
    for name, value in {
        "ENDPOINT_URL": s3.url,
        "ALLOW_HTTP": "1",
        "ACCESS_KEY_ID": "outer",
        "SECRET_ACCESS_KEY": "x",
        "SESSION_TOKEN": "y",
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    assert (
        subprocess.run(
            ["ebro", "write", s3.uri, "-", "--format", "csv"], input=b"id\n1\n"
        ).returncode
        == 0
    )
    assert key_ids(s3) == {"outer"}
    s3.requests.clear()
    DeltaTable(s3.uri, storage_options={"access_key_id": "inner", "secret_access_key": "z"})
    assert key_ids(s3) == {"inner"}
    assert not any("x-amz-security-token" in it.headers for it in s3.requests)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"aws_acess_key_id": "x"}, "no storage option 'aws_acess_key_id'.*'aws_access_key_id'"),
        ({"account_name": "x"}, "no storage option 'account_name'"),
        ({"AWS_S3_LOCKING_PROVIDER": "dynamodb"}, "DynamoDB lock"),
        ({"DELTA_DYNAMO_TABLE_NAME": "locks"}, "DynamoDB lock"),
        ({"allow_http": False}, "not encrypted.*allow_http"),
        ({"allow_http": "perhaps"}, "must be true or false"),
        ({"session_token": "a\r\nx-amz-acl: public-read"}, "must be one line"),
        ({"timeout": "30"}, "a duration such as 30s"),
        ({"aws_endpoint_url": "http://127.0.0.1:1"}, "under another name"),
        ({"secret_access_key": ""}, "give both"),
        ({"credential_provider": "keys"}, "must be a function"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(s3, options, message):
    with pytest.raises(ebro.DeltaError, match=message):
        ebro.write(s3.uri, ROWS, storage_options=s3.options | options)
    assert not s3.requests


@pytest.mark.parametrize(
    "uri",
    [
        f"s3://key:{SECRET}@tables/t",
        f"s3://key:{SECRET}/x@tables/t",
        f"az://tables/t?sv=1&sig={SECRET}",
        "s3:///t",
        "s3://tables/a/../t",
    ],
)
def test_a_uri_holds_nothing_but_a_place(s3, uri):
    with pytest.raises(ebro.InvalidArgumentError) as refusal:
        DeltaTable(uri, storage_options={"endpoint": s3.url, "allow_http": True})
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("scheme", "options"),
    [
        ("s3", {"access_key_id": "a", "secret_access_key": SECRET, "session_token": SECRET}),
        ("az", {"account_name": "a", "sas_token": f"?sv=2022&sig={SECRET}"}),
        ("gs", {"token": SECRET}),
    ],
)
def test_errors_name_their_cause_and_no_secret(s3, scheme, options):
    s3.meddle = lambda it, _: s3.error(403, "AccessDenied", f"you sent {it.headers} {it.query}")
    for endpoint, error in [
        (s3.url, ebro.AccessDeniedError),
        (f"http://127.0.0.1:{free_port()}", ebro.UnreachableError),
    ]:
        with pytest.raises(error, match=f"{scheme}://tables/t") as failure:
            DeltaTable(
                f"{scheme}://tables/t",
                storage_options=options | {"endpoint": endpoint, "allow_http": True},
            )
        assert SECRET not in str(failure.value)
    assert all(SECRET in f"{it.headers} {it.query}" for it in s3.requests)


def test_an_endpoint_that_says_nothing_is_given_up(s3):
    s3.meddle = lambda *_: time.sleep(30)
    with pytest.raises(ebro.UnreachableError):
        DeltaTable(s3.uri, storage_options=s3.options | {"timeout": "1s", "max_retries": 0})


def expiring(mock, lives):
    """Has the mock refuse a key once the time that `lives` has for it is past."""

    def meddle(request, serve):
        key = re.search(r"Credential=([^/]+)", request.headers["authorization"])[1]
        return serve(request) if time.time() < lives[key] else mock.error(400, "ExpiredToken")

    return meddle


def slow_rows():
    for n in range(4):
        time.sleep(0.4)
        yield pa.table({"id": [n]})


@pytest.mark.parametrize("says_when", [True, False])
def test_a_callbacks_credentials_are_renewed_in_the_middle_of_a_write(s3, says_when):
    lives = {}

    def provide():
        key, expires = f"key{len(lives)}", datetime.now(UTC) + timedelta(seconds=1)
        lives[key] = expires.timestamp()
        return {
            "aws_access_key_id": key,
            "aws_secret_access_key": "s",
            "expires": expires if says_when else None,
        }

    s3.meddle = expiring(s3, lives)
    options = without_keys(s3) | {"credential_provider": provide}
    assert ebro.write(s3.uri, slow_rows(), storage_options=options).rows_inserted == 4
    assert len(key_ids(s3)) > 1


def test_credentials_that_are_still_good_outlast_a_failure_to_renew_them(s3):
    answers = iter([{"access_key_id": "a", "secret_access_key": "s", "expires": time.time() + 4}])
    table = DeltaTable.create(
        s3.uri,
        pa.schema({"id": pa.int64()}),
        storage_options=without_keys(s3) | {"credential_provider": lambda: next(answers)},
    )
    time.sleep(2.1)
    assert table.count() == 0


def test_no_credentials_are_not_taken_for_anonymous_access(s3):
    with pytest.raises(ebro.AccessDeniedError, match="no AWS credentials.*skip_signature"):
        DeltaTable(s3.uri, storage_options=without_keys(s3))
    with pytest.raises(ebro.InvalidArgumentError, match="no AWS profile 'wrok'"):
        DeltaTable(s3.uri, storage_options=without_keys(s3) | {"profile": "wrok"})
    assert not s3.requests
    ebro.write(s3.uri, ROWS, storage_options=without_keys(s3) | {"skip_signature": True})


def test_a_profile_may_name_a_role_and_an_endpoint(s3, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        f"[profile work]\nrole_arn = arn:aws:iam::123456789012:role/w\n"
        f"source_profile = me\nendpoint_url = {s3.url}\n"
    )
    (tmp_path / "credentials").write_text(
        "[me]\naws_access_key_id = mine\naws_secret_access_key = s\n"
    )
    for name, value in {
        "CONFIG_FILE": tmp_path / "config",
        "SHARED_CREDENTIALS_FILE": tmp_path / "credentials",
        "PROFILE": "work",
        "ALLOW_HTTP": 1,
        "ENDPOINT_URL_STS": s3.url,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    s3.meddle = lambda it, serve: (
        mocks.role_answer("AssumeRole", "the-roles", time.time() + 999)
        if b"Action=AssumeRole" in it.body
        else serve(it)
    )
    subprocess.run(["ebro", "write", s3.uri, "-", "--format", "csv"], input=b"id\n1\n", check=True)
    assert key_ids(s3) == {"the-roles"}
    assert any(it.key.endswith(".tmp") for it in s3.requests)  # It was not trusted as Amazon's.


def test_a_callback_that_fails_says_why(s3):
    with pytest.raises(ebro.AccessDeniedError, match="credential provider: KeyError: 'vault'"):
        DeltaTable(
            s3.uri, storage_options=without_keys(s3) | {"credential_provider": lambda: {}["vault"]}
        )


def test_a_program_with_a_callback_ends_cleanly(s3):
    code = """
        import sys, ebro
        keys = {"access_key_id": "a", "secret_access_key": "b", "expires": 0}
        options = {"endpoint": sys.argv[2], "allow_http": True, "credential_provider": lambda: keys}
        rows = {"id": range(10**6), "v": [hash(str(n)) for n in range(10**6)]}
        ebro.write(sys.argv[1], rows, storage_options=options)
        table = ebro.DeltaTable(sys.argv[1], storage_options=options)
        batches = table.scan_batches()
        next(batches)
        table.appender(60).append({"id": [1]})
    """
    run_python(code, s3.uri, s3.url)
    assert f"t/_delta_log/{1:020}.crc" in s3.objects


def test_a_web_identity_is_exchanged_again_before_it_expires(s3, tmp_path):
    (tmp_path / "token").write_text("the-pods-token\n")
    lives = {}

    def meddle(request, serve):
        if b"AssumeRoleWithWebIdentity" not in request.body:
            return expiring(s3, lives)(request, serve)
        assert parse_qs(request.body.decode())["WebIdentityToken"] == ["the-pods-token"]
        key = f"key{len(lives)}"
        lives[key] = int(time.time()) + 2
        return mocks.role_answer("AssumeRoleWithWebIdentity", key, lives[key])

    s3.meddle = meddle
    options = without_keys(s3) | {
        "aws_web_identity_token_file": str(tmp_path / "token"),
        "aws_role_arn": "arn:aws:iam::123456789012:role/writer",
        "aws_endpoint_url_sts": s3.url,
    }
    ebro.write(s3.uri, slow_rows(), storage_options=options)
    assert len(key_ids(s3)) > 1


@pytest.mark.parametrize("source", ["credentials file", "credential_process"])
def test_a_profile_is_read(s3, tmp_path, monkeypatch, source):
    (tmp_path / "keys").write_text(
        json.dumps({"Version": 1, "AccessKeyId": "mine", "SecretAccessKey": "s"})
    )
    (tmp_path / "config").write_text(
        f"[profile work]\nregion = eu-north-1\ncredential_process = cat {tmp_path}/keys\n"
    )
    (tmp_path / "credentials").write_text(
        "[work]\naws_access_key_id = mine\naws_secret_access_key = s\n"
        * (source == "credentials file")
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "credentials"))
    options = itertools.chain(
        *(
            ["--storage-option", it]
            for it in (f"endpoint={s3.url}", "allow_http=true", "profile=work")
        )
    )
    subprocess.run(
        ["ebro", "write", s3.uri, "-", "--format", "csv", *options], input=b"id\n1\n", check=True
    )
    assert key_ids(s3) == {"mine"}
    assert "/eu-north-1/" in s3.requests[0].headers["authorization"]


@pytest.mark.parametrize("token", ["?sv=2022&sig=a%2Bb%3D", "sv=2022&sig=a+b=\n"])
def test_a_shared_access_signature_goes_with_every_request(token):
    with closing(mocks.HierarchicalAzure()) as azure:
        options = {
            "endpoint": azure.options["endpoint"],
            "allow_http": True,
            "sas_token": token,
        }
        ebro.write(azure.uri, ROWS, storage_options=options)
        assert {it.query["sig"] for it in azure.requests} == {"a+b="}


def test_a_service_principal_gets_a_token(certificate):
    with closing(mocks.HierarchicalAzure(certificate)) as azure:

        def meddle(request, serve):
            if request.key.endswith("/oauth2/v2.0/token"):
                is_right = parse_qs(request.body.decode())["client_secret"] == [SECRET]
                return (
                    mocks.json_answer(access_token="granted", expires_in=3600)
                    if is_right
                    else (401, {}, "{}")
                )
            assert request.headers["authorization"] == "Bearer granted"
            return serve(request)

        azure.meddle = meddle
        options = {
            "endpoint": azure.options["endpoint"],
            "authority_host": azure.url,
            "tenant_id": "tenant",
            "client_id": "app",
            "client_secret": SECRET,
        }
        with pytest.raises(ebro.DeltaError, match="certificate"):
            DeltaTable(azure.uri, storage_options=options)
        options["ssl_cert_file"] = str(certificate)
        assert ebro.write(azure.uri, ROWS, storage_options=options).version == 0
        with pytest.raises(ebro.AccessDeniedError):
            DeltaTable(azure.uri, storage_options=options | {"client_secret": "wrong"})


def test_a_service_account_signs_its_requests(s3, certificate):
    key = certificate.read_text().partition("-----BEGIN CERTIFICATE")[0]
    account = {
        "type": "service_account",
        "private_key": key,
        "private_key_id": "1",
        "client_email": "writer@example.com",
        "token_uri": s3.url,
    }
    s3.meddle = lambda *_: mocks.json_answer(kind="storage#objects")
    with pytest.raises(ebro.TableNotFoundError):
        DeltaTable(
            "gs://tables/t",
            storage_options={"base_url": s3.url, "service_account_key": json.dumps(account)},
        )
    claims = s3.requests[0].headers["authorization"].split(".")[1]
    assert json.loads(base64.urlsafe_b64decode(claims + "=="))["iss"] == "writer@example.com"


def test_google_without_credentials_says_so(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GCE_METADATA_ROOT", f"127.0.0.1:{free_port()}")
    with pytest.raises(ebro.AccessDeniedError, match="no Google credentials"):
        DeltaTable("gs://tables/t", storage_options={"base_url": s3.url})


def test_s3s_certificate_is_checked(certificate):
    with closing(mocks.S3(certificate)) as s3:
        with pytest.raises(ebro.UnreachableError, match="certificate"):
            ebro.write(s3.uri, ROWS, storage_options=s3.options)
        ebro.write(s3.uri, ROWS, storage_options=s3.options | {"aws_ca_bundle": str(certificate)})


def test_a_local_path_starts_no_sdk(tmp_path):
    code = """
        import pathlib, sys, ebro
        ebro.write(sys.argv[1], {"id": [1]})
        print(*(it.read_text() for it in pathlib.Path("/proc/self/task").glob("*/comm")))
    """
    assert "aws" not in run_python(code, tmp_path / "t").lower()
