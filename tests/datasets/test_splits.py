"""The test set, the folds and the audit."""

import re
import shutil
from base64 import b64encode
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mirnet_core.autodetect.draft import recognise
from mirnet_core.datasets.catalogue import PACK, load_records
from mirnet_core.datasets.duplicates import photo_hashes
from mirnet_core.datasets.holdout import SUGGESTED, Pool, hold_out, note_suggested, read_suggested
from mirnet_core.datasets.pack import PhotoPack
from mirnet_core.datasets.settings import HoldoutSettings, SplitSettings
from mirnet_core.datasets.source import read_source
from mirnet_core.datasets.splitting import make_folds
from mirnet_core.errors import MirnetError
from mirnet_core.study.params_file import ParamsFile
from tests.datasets.folders import as_text, picture, problems, write_photos

NO_COPIES = np.empty((0, 2), int)


def records(count, **columns):
    names = [str(number) for number in range(count)]
    plain = {"source": "a", "role": "train", "name": names, "key": names, "subject": "", "split": "", "fold": ""}
    return pd.DataFrame(plain | {"cluster": range(count), "digest": names} | columns)


def test_as_data_grows_no_subject_changes_side():
    few, many = (
        hold_out(records(count, subject=[f"p{n // 2}" for n in range(count)]), NO_COPIES, HoldoutSettings()).test
        for count in (400, 4000)
    )
    assert np.array_equal(few, many[:400])
    assert np.array_equal(many[::2], many[1::2])
    assert many.mean() == pytest.approx(0.1, abs=0.02)


def test_the_users_own_split_wins_and_a_copy_of_a_test_photo_is_left_out():
    table = records(40, split=["test"] * 2 + ["train"] * 37 + [""], role=["train"] * 39 + ["external"])
    sides = hold_out(table, np.array([[1, 5]]), HoldoutSettings())
    assert np.flatnonzero(sides.test).tolist() == [0, 1, 39]
    assert np.flatnonzero(~sides.fit).tolist() == [0, 1, 5, 39]
    assert [(row, problem.kind) for row, problem in sides.problems] == [(5, "left_out")]


def test_unlabelled_photos_are_fitted_on_and_never_tested():
    table, labelled = records(1000, subject=[f"p{n // 2}" for n in range(1000)]), np.arange(1000) % 4 == 0
    drawn = hold_out(table, NO_COPIES, HoldoutSettings()).test
    sides = hold_out(table, NO_COPIES, HoldoutSettings(), labelled)
    assert np.array_equal(sides.test, drawn & labelled)
    assert np.array_equal(~sides.fit, drawn & (np.arange(1000) % 4 < 2))  # with each test subject's other photo
    assert np.array_equal(hold_out(table, NO_COPIES, HoldoutSettings(), np.zeros(1000, bool)).test, drawn)


def test_an_own_test_split_without_labels_is_neither_scored_nor_fitted_on():
    table = records(200, split=["test"] * 50 + ["train"] * 150)
    sides = hold_out(table, NO_COPIES, HoldoutSettings(), np.arange(200) >= 50)
    assert not (sides.fit | sides.test)[:50].any()
    assert np.array_equal(sides.test[50:], hold_out(records(200), NO_COPIES, HoldoutSettings()).test[50:])


def test_suggested_photos_their_subjects_and_their_copies_never_test(tmp_path):
    table = records(400, subject=[f"p{n // 2}" for n in range(400)])
    drawn = np.flatnonzero(hold_out(table, NO_COPIES, HoldoutSettings()).test)
    (tmp_path / SUGGESTED).write_text("# a comment")
    note_suggested(tmp_path, [str(drawn[0])])
    note_suggested(tmp_path, [str(drawn[0]), "a photo that was removed"])
    sides = hold_out(table, drawn[None, [0, 2]], HoldoutSettings(), suggested=read_suggested(tmp_path))
    assert np.flatnonzero(sides.test).tolist() == drawn[4:].tolist()
    assert sides.fit[drawn[:4]].all()
    for suggested, message in ((table["digest"].tolist(), "chosen at random"), (["other"], "ingest.max_side")):
        with pytest.raises(MirnetError, match=message):
            hold_out(table, NO_COPIES, HoldoutSettings(), suggested=suggested)


def test_a_photo_that_one_source_labels_and_another_does_not_counts_once_and_keeps_its_mask(tmp_path):
    names = [f"{n}.png" for n in range(12)]
    write_photos(tmp_path / "all/images", names)
    (tmp_path / "all/masks").mkdir()
    (tmp_path / "some").mkdir()
    for name in names:
        with Image.open(tmp_path / "all/images" / name) as photo:
            mask = Image.new("L", photo.size)
        mask.paste(255, (8, 8, 20, 20))
        mask.save(tmp_path / "all/masks" / name)
    for name in names[:6]:
        shutil.copyfile(tmp_path / "all/images" / name, tmp_path / "some" / name)
    (tmp_path / "some/t.csv").write_text(as_text([["file", "crack"], *([f"{n}.png", n % 2] for n in range(6))]))
    drafts = {source: recognise(tmp_path / source, None) for source in ("all", "some")}
    for source, draft in drafts.items():
        out = tmp_path / "ingested" / source
        read_source(tmp_path / source, draft.layout, drafts["some"].schema, source, pack=out / PACK).save(out)
    pool = Pool({source: tmp_path / "ingested" / source for source in drafts})
    sides = hold_out(pool.records, pool.copies, HoldoutSettings(), pool.labelled)
    files = [tmp_path / name for name in ("photos.zip", "labels.npz", "records.csv", "ratings.npz")]
    pool.write(sides.fit | sides.test, *files)
    assert load_records(files[2])["source"].tolist() == ["all"] * 6 + ["some"] * 6
    assert [PhotoPack(files[0]).mask(row).sum() for row in range(12)] == [144] * 12
    assert [counts["photos"] for counts in pool.counts(sides).values()] == [6, 6]
    assert not {"duplicate", "left_out"} & {problem.kind for _, problem in pool.problems(sides)}


def test_photos_that_an_imported_bundle_was_fitted_on_are_in_no_score(tmp_path):
    names = [f"{n:02}.png" for n in range(60)]
    write_photos(tmp_path / "a", names)
    rows = [[name, n // 2, n % 2] for n, name in enumerate(names)]
    (tmp_path / "a/t.csv").write_text(as_text([["file", "patient", "crack"], *rows]))
    draft, settings = recognise(tmp_path / "a", None), HoldoutSettings(test_share=0.3)
    catalogue = read_source(tmp_path / "a", draft.layout, draft.schema, "a", pack=tmp_path / "out" / PACK)
    catalogue.save(tmp_path / "out")

    def pool_after(rows):
        return Pool({"a": tmp_path / "out"}, [b64encode(photo_hashes(catalogue.signatures[rows])).decode()])

    pools, unseen = (pool_after(slice(0)), pool_after(slice(0, 30, 2))), np.arange(60) >= 30
    before, after = (hold_out(pool.records, pool.copies, settings) for pool in pools)
    assert np.array_equal(after.fit, before.fit)
    assert np.array_equal(after.test, before.test & unseen)
    assert f"fitted on {before.test[:30].sum()} of the {before.test.sum()} test photos" in after.problems[0][1].message
    table = pools[1].records.assign(cluster=np.arange(60) // 2)
    for fold in make_folds(table, catalogue.labels.values, SplitSettings(folds=3)):
        assert unseen[np.r_[fold.choose, fold.score]].all()
        assert len(fold.train) + len(fold.choose) + len(fold.score) == 60
    with pytest.raises(MirnetError, match="none is left to score"):
        hold_out(pool_after(slice(60)).records, NO_COPIES, settings)


def test_a_chain_of_duplicates_and_subjects_is_left_out_whole_with_its_reasons():
    table = records(7, subject=["t", "t", "p", "p", "q", "q", "r"], split=["test"] + ["train"] * 6)
    sides = hold_out(table, np.array([[0, 2], [3, 4]]), HoldoutSettings())
    assert np.flatnonzero(sides.fit).tolist() == [6]
    assert [problem.message.removesuffix(", so it is left out of fitting.") for _, problem in sides.problems] == [
        "1: of the same subject as the test photo 0 (a)",
        "2: a duplicate of the test photo 0 (a)",
        *(f"{row}: linked by duplicates and subjects to the test photo 0 (a)" for row in (3, 4, 5)),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_photos_that_brute_force_links_to_a_test_photo_are_left_out(seed):
    random, count = np.random.default_rng(seed), 80
    source = random.choice(["a", "b", "external", "unlabelled"], count, p=[0.4, 0.3, 0.05, 0.25])
    subject = np.where(random.random(count) < 0.2, "", random.integers(40, size=count).astype(str))
    external, role = source == "external", np.where(np.isin(source, ["a", "b"]), "train", source)
    split = np.where(source == "a", random.choice(["", "test" if seed % 2 else ""], count, p=[0.95, 0.05]), "")
    table = records(count, source=source, role=role, subject=subject, split=split)
    copies = np.sort(random.choice(count, (20, 2)))
    sides = hold_out(table, copies, HoldoutSettings())

    duplicate = np.zeros((count, count), bool)
    duplicate[*copies.T] = duplicate[*copies.T[::-1]] = True
    same_subject = (subject[:, None] == subject) & (subject != "") & (external[:, None] == external)
    linked = duplicate | same_subject | np.eye(count, dtype=bool)
    for row in range(count):  # Warshall's transitive closure
        linked |= linked[:, [row]] & linked[row]
    assert np.array_equal(sides.test, hold_out(table, NO_COPIES, HoldoutSettings()).test)
    assert np.array_equal(sides.fit, ~linked[sides.test].any(0) & ~sides.repeated)
    assert (source[sides.repeated] == "unlabelled").all()
    reasons = [(row, problem.message) for row, problem in sides.problems if problem.kind == "left_out"]
    assert [row for row, _ in reasons] == np.flatnonzero(~sides.fit & ~sides.test & ~sides.repeated).tolist()
    for row, message in reasons:
        named = [int(name) for name in re.findall(r"(\d+) \(", message)]
        assert "same subject" not in message or same_subject[row, named[0]]
        assert sides.test[named[-1]]
        assert linked[row, named[-1]]


@settings(derandomize=True, max_examples=25, deadline=None, database=None)
@given(st.integers(0, 999), st.integers(2, 5), st.booleans())
def test_folds_score_each_photo_once_and_never_divide_a_subject(seed, count, stable):
    random = np.random.default_rng(seed)
    clusters, truth = random.integers(30, size=80), random.integers(2, size=(80, 3), dtype=np.int8)
    folds = make_folds(records(80, cluster=clusters), truth, SplitSettings(folds=count, seed=seed, stable=stable))
    assert sorted(np.concatenate([fold.score for fold in folds])) == list(range(80))
    for fold in folds:
        parts = [set(clusters[rows]) for rows in (fold.train, fold.choose, fold.score)]
        assert all(parts)
        assert sum(map(len, parts)) == len(set(clusters))


def test_a_rare_label_is_spread_evenly_over_the_folds():
    truth = (np.random.default_rng(0).random((500, 2)) < 0.5).astype(np.int8)
    truth[:, 0] = np.arange(500) < 10
    folds = make_folds(records(500), truth, SplitSettings(folds=5, stable=False))
    assert [truth[fold.score, 0].sum() for fold in folds] == [2] * 5


@pytest.mark.parametrize("count", [1, 5])
def test_new_photos_copies_and_other_labels_move_no_photo_between_folds(count):
    def parts(table, seed):
        table = table[hold_out(table, NO_COPIES, HoldoutSettings()).fit].sample(frac=1, random_state=seed)
        truth = np.random.default_rng(seed).integers(2, size=(len(table), 3), dtype=np.int8)
        folds = make_folds(table, truth, SplitSettings(folds=count))
        return [set(table["key"].iloc[rows]) for fold in folds for rows in (fold.score, fold.choose, fold.train)]

    mirrored = records(200).assign(key=lambda table: table["key"] + "_mirrored")
    few, many = parts(records(200), 0), parts(pd.concat([records(3000), mirrored]), 1)
    assert all(before and before <= after for before, after in zip(few, many, strict=True))
    assert len(many[0]) / len(set().union(*many)) == pytest.approx(0.111 if count == 1 else 0.2, abs=0.02)


@pytest.mark.parametrize("stable", [True, False])
def test_the_users_own_validation_rows_and_folds_win(stable):
    truth, sides = np.ones((30, 1), np.int8), ["validation"] * 3 + ["train"] * 27
    assert make_folds(records(30, split=sides), truth, SplitSettings(stable=stable))[0].score.tolist() == [0, 1, 2]
    folds = make_folds(records(30, fold=list("123") * 10), truth, SplitSettings(folds=3, stable=stable))
    assert [fold.score.tolist() for fold in folds] == [list(range(first, 30, 3)) for first in range(3)]


@pytest.mark.parametrize("count", [1, 3])
def test_suggested_photos_and_their_subjects_only_train(count):
    table, picked = records(200, cluster=np.arange(200) // 2), {str(row) for row in range(0, 100, 2)}
    for fold in make_folds(table, np.ones((200, 1), np.int8), SplitSettings(folds=count), picked):
        assert set(range(100)) <= set(fold.train)
        assert min(*fold.choose, *fold.score) >= 100


def test_a_study_from_before_stable_folds_keeps_its_own(tmp_path):
    (tmp_path / "params.yaml").write_text("split: {folds: 1, seed: 42}\n")
    (file := ParamsFile(tmp_path / "params.yaml")).migrate()
    assert not SplitSettings(**file.read()["split"]).stable


def test_a_working_copy_holds_no_position(tmp_path):
    exif = Image.Exif()
    exif[0x8825], exif[0x013B] = {1: "N", 2: (31.0, 14.0, 0.0)}, "A patient's name"
    picture(0).save(tmp_path / "a.jpg", exif=exif)
    draft = recognise(tmp_path, None)
    read_source(tmp_path, draft.layout, draft.schema, pack=tmp_path / PACK)
    assert not Image.open(BytesIO(PhotoPack(tmp_path / PACK).encoded(0)[0])).getexif()
    assert np.array_equal(PhotoPack(tmp_path / PACK).photo(0), np.asarray(Image.open(tmp_path / "a.jpg")))


def test_the_audit_names_duplicates_leaks_and_weak_labels(tmp_path):
    write_photos(tmp_path, [f"{n}.png" for n in range(60)])
    shutil.copyfile(tmp_path / "1.png", tmp_path / "59.png")
    rows = [[f"{n}.png", "test" if n > 50 else "train", int(n < 4), int(n > 0)] for n in range(60)]
    (tmp_path / "t.csv").write_text(as_text([["file", "split", "rare", "usual"], *rows]))
    found = "\n".join(problems(tmp_path))
    assert "59.png: an exact duplicate of 1.png. Their labels differ: labels.rare." in found
    assert "Your split leaks: 1.png (train) and 59.png (test)" in found
    assert "labels.rare: 4 of 60 known values are yes" in found
    assert "labels.usual: nearly constant, with 98.3% yes" in found
    assert "Error" not in found
