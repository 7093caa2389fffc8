"""The early warning of a long scan."""

import pytest

from agentfootprint.measure.engine.long_scan import LongScanNotice


@pytest.mark.parametrize(("seconds", "said"), [(50, None), (70, "1 minute"), (1208, "20 minutes")])
def test_a_scan_of_over_a_minute_says_so_once_and_early(caplog, seconds, said):
    now = 0
    notice = LongScanNotice(lambda: now)
    warned_at = []
    for now in range(seconds + 1):
        before = len(caplog.records)
        notice.advance(now * 1000, seconds * 1000)
        warned_at += [now] * (len(caplog.records) - before)

    assert warned_at == ([8] if said else [])
    if said:
        assert f"about {said} more. scan --sample" in caplog.text
