"""Which excluded inputs the report shows."""

import shutil

from anlle.tasks.report.thumbnails import excluded_thumbnails


def test_a_deleted_file_has_no_picture(workspace, album):
    gone, stays = album.names[:2]
    (table := workspace.folder / "out.csv").write_text(f"id,exclude\n{gone},true\n{stays},true\n")
    archive = shutil.make_archive(workspace.folder / "packed", "zip", album.path)
    loose, packed = (
        workspace.open(workspace.run(each, source__corrections=str(table), stages__targets="map"))
        for each in (album.path, archive)
    )
    album.remove(gone)
    assert set(excluded_thumbnails(loose)) == {stays}
    assert set(excluded_thumbnails(packed)) == {gone, stays}
