from tests.programs import replay

URLLIB = """
    import http.client, urllib.parse, urllib.request
    def send():
        return urllib.request.urlopen(URL, json.dumps(BODY).encode(), timeout=5)  # opens
    def connect():
        url = urllib.parse.urlsplit(URL)
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("POST", url.path, json.dumps(BODY))
        return connection
"""


def test_a_dropped_response_is_a_warning_and_a_held_one_an_error(tmp_path):
    source = """
        send().readline()
        held = connect().getresponse()  # holds
        held.read(5)
    """
    replayed = replay(tmp_path, URLLIB, source)
    assert replayed.rules == ["response-unclosed"]
    dropped, held = replayed.findings
    assert (dropped.severity, held.severity) == ("warning", "error")
    assert dropped.evidence[0].endswith("# opens") and "with urlopen(" in dropped.help
    assert held.evidence[0].endswith("# holds") and "getresponse()" in held.help


def test_a_response_that_is_closed_or_read_to_its_end_in_any_way_is_clean(tmp_path):
    source = """
        with send() as response:
            response.readline()
        connection = connect()
        kept = [connection.getresponse()]
        connection.close()
        for read in (
            list,
            lambda response: response.read(),
            lambda response: list(iter(response.read1, b"")),
            lambda response: response.readinto(bytearray(10_000)),
        ):
            kept.append(send())
            read(kept[-1])
    """
    replayed = replay(tmp_path, URLLIB, source)
    assert (replayed.rules, replayed.result.exit_code) == ([], 0)


def test_an_error_status_or_a_cut_that_raises_is_no_leak(tmp_path):
    source = "with send() as response: response.read()"
    replayed = replay(tmp_path, URLLIB, source, faults=["http-error", "cut"])
    assert replayed.rules == []
    assert [result.exit_code for result in replayed.results] == [1, 1]


def test_a_cut_that_the_loop_over_lines_swallows_is_seen(tmp_path):
    source = """
        with send() as response:
            print("".join(piece(line.decode()) for line in response if line.endswith(b"\\n")))
    """
    replayed = replay(tmp_path, URLLIB, source, faults=["cut", "rechunk"])
    assert replayed.rules == ["failure-ignored"]
    assert replayed.line("failure-ignored").endswith("# opens")
    assert "broke off" in replayed.finding("failure-ignored").message


def test_a_read_that_times_out_leaves_the_response_to_the_program(tmp_path):
    source = """
        response = send()
        response.fp.raw._sock.settimeout(0.01)
        list(response)
    """
    replayed = replay(tmp_path, URLLIB, source, faults=["stall"])
    assert "response-unclosed" in replayed.rules


def test_a_cut_in_a_body_that_urllib3_preloads_is_seen(tmp_path):
    source = """
        import urllib3
        urllib3.PoolManager(retries=False).request("POST", URL, json=BODY)
    """
    replayed = replay(tmp_path, source, faults=["cut"])
    assert (replayed.rules, replayed.result.exit_code) == ([], 1)


def test_a_response_of_urllib3_is_not_watched_again_in_http_client(tmp_path):
    source = """
        import urllib3
        held = urllib3.request("POST", URL, json=BODY, preload_content=False)
    """
    assert replay(tmp_path, source).finding("response-unclosed").count == 1
