import numpy as np
import pytest

from anlle.tasks.display.figures import rendered
from anlle.tasks.results.map_plot import map_figure
from anlle.tasks.stages.project import ProjectView
from support.data import digits, swiss_roll
from support.workspace import Workspace

VALUES, LABELS = digits(150)
IMAGES = VALUES.reshape(-1, 8, 8)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Float images from -1 to 1, some held out, and the first one twice."""
    workspace = Workspace(tmp_path_factory.mktemp("open"))
    labels = np.where(LABELS == 0, r"<script>$\nothing$", LABELS.astype(str))
    source = workspace.save(np.vstack([IMAGES, IMAGES[:1]]) / 8 - 1, np.append(labels, "<b>"))
    return workspace.open(workspace.run(source, split__kind="fraction", embedding__dims=[5]))


def test_samples_has_a_row_for_each_id(run):
    table = run.samples()
    assert table.index.tolist() == run.ids.tolist()
    described = ["label", "predicted", "role", "error", "neighbors", "arrival", "row"]
    assert table.columns[:7].tolist() == described
    np.testing.assert_array_equal(table.iloc[:, 7:], run.embedding())
    assert set(table["arrival"]) == {run.record.run}
    assert table.loc["0", "row"] == table.loc["150", "row"]
    counts = np.diff(run.neighbor_weights().indptr)
    np.testing.assert_array_equal(table["neighbors"], counts[table["row"]])


def test_neighbor_weights_reconstruct_fitted_and_held_out_rows_alike(run):
    points = ProjectView.of(run).points[:]
    errors = np.linalg.norm(points - run.neighbor_weights() @ points, axis=1)
    assert set(run.roles.tolist()) >= {"fitted", "held_out"}
    np.testing.assert_allclose(errors[run.rows], run.samples()["error"], atol=1e-9)


def test_the_graph_w_and_m_agree(run):
    weights = run.weights().toarray()
    np.testing.assert_array_equal(run.graph().toarray(), weights != 0)
    factor = np.eye(len(weights)) - weights
    np.testing.assert_allclose(run.matrix().toarray(), factor.T @ factor, atol=1e-12)
    smallest = np.linalg.eigvalsh(run.matrix().toarray())[1:6]
    np.testing.assert_allclose(run.spectrum().loc[0, "value"], smallest, atol=1e-10)
    assert set(run.samples().loc[run.graph_ids.tolist(), "role"]) == {"fitted"}


@pytest.mark.slow
def test_m_is_assembled_when_it_is_not_stored(workspace):
    run = workspace.open(workspace.run(swiss_roll(100)[0]))
    assert "M_data" not in run.stage("matrix")
    factor = np.eye(len(run.graph_ids)) - run.weights().toarray()
    np.testing.assert_allclose(run.matrix().toarray(), factor.T @ factor, atol=1e-12)
    assert run.images([0]) is None
    assert run.accuracy().empty
    assert run.confusion().empty
    assert rendered(map_figure(run)).startswith(b"\x89PNG")


def test_images_span_black_to_white_whichever_are_asked_for(run):
    pictures = run.images(run.rows[:150])
    assert pictures.dtype == np.uint8
    np.testing.assert_allclose(pictures, IMAGES * 255 / 16, atol=0.5)
    np.testing.assert_array_equal(run.images(run.rows[[7]])[0], pictures[7])
    assert run.images([]).shape == (0, 8, 8)


def test_the_tables_agree_with_the_record(run):
    counts = run.confusion().to_numpy()
    np.testing.assert_array_equal(counts, run.stage("evaluate")["confusion"][0])
    share = 100 * counts.trace() / counts.sum()
    assert run.accuracy().loc[5, "embedding"] == pytest.approx(share, abs=0.005)
    assert run.stages().loc["eigen", "key"] == run.stage("eigen").key


@pytest.mark.slow
@pytest.mark.parametrize("split", [{}, {"split__kind": "folds", "split__folds": 2}])
def test_predictions_on_the_map_are_the_maps_own(workspace, split):
    source = workspace.save(VALUES, LABELS)
    without, scored = (
        workspace.open(workspace.run(source, embedding__dims=dims, **split))
        for dims in ([9], [2, 9])
    )
    assert without.predictions(2).tolist() == scored.predictions(2).tolist()
    assert without.predictions(2).tolist() != without.predictions(9).tolist()


def test_users_text_stays_text_in_reprs_and_on_the_map(run):
    assert "&lt;b&gt;" in run._repr_html_()
    assert "<b>" not in run._repr_html_() + run.stage("catalog")._repr_html_()
    assert "W_data" in run.stage("weights")._repr_html_()
    assert "float64" in run.stage("weights")["error"]._repr_html_()
    assert rendered(map_figure(run)).startswith(
        b"\x89PNG"
    )  # As mathtext, the label would not parse.


@pytest.mark.slow
def test_an_unlabelled_copy_gets_its_twins_label_under_supervision(workspace):
    samples = np.random.default_rng(0).random((60, 5))
    labels = [*"ab" * 30, *[""] * 60]
    source = workspace.save(np.vstack([samples, samples]), np.array(labels))
    run = workspace.open(workspace.run(source, neighbors__supervision=0.01, embedding__dims=[3]))
    # Those of the map are not stored, and have to be made in the same way.
    assert run.predictions(3)[60:].tolist() == run.predictions(2)[60:].tolist() == labels[:60]
