import asyncio

from hereabouts_infra.db.group_commit import GroupCommit


def test_requests_share_a_write_and_its_failure_and_the_next_group_goes_on():
    groups = []

    def write(items):
        groups.append(items)
        return [12 // each for each in items]

    async def run():
        commit = GroupCommit(write)
        return [await asyncio.gather(*map(commit, items), return_exceptions=True) for items in ([1, 2], [3, 0], [4])]

    first, failed, last = asyncio.run(run())
    assert groups == [[1, 2], [3, 0], [4]]
    assert (first, [type(each) for each in failed], last) == ([12, 6], [ZeroDivisionError] * 2, [3])
