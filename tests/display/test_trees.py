import itertools
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from haogua.display.blocks import Tree, TreeNode
from haogua.display.tree_picture import tree_svg
from haogua.display.working import Working


def test_a_tree_is_indented_text_with_its_path_marked():
    nodes = [
        TreeNode(None, ["纹理", "17"], on_path=True),
        TreeNode(0, ["根蒂"], "清晰"),
        TreeNode(0, ["否"], "模糊", on_path=True),
        TreeNode(1, ["是"], "蜷缩"),
    ]
    assert str(Working("", [Tree("", nodes)])).splitlines()[-4:] == [
        "纹理 · 17 ◀",
        "├─ 清晰 → 根蒂",
        "│  └─ 蜷缩 → 是",
        "└─ 模糊 → 否 ◀",
    ]


@given(st.lists(st.tuples(st.integers(0, 1000), st.integers(1, 20)), max_size=40))
def test_boxes_lie_inside_the_picture_and_apart(draws):
    nodes = [TreeNode(None, ["<root>"])]
    nodes += [TreeNode(pick % rank, ["瓜" * size], "&" * (pick % 9)) for rank, (pick, size) in enumerate(draws, 1)]
    picture = ElementTree.fromstring(tree_svg(Tree("", nodes)))
    boxes = [[float(box.get(side)) for side in ("x", "y", "width", "height")] for box in picture.findall(".//*[@rx]")]
    assert len(boxes) == len(nodes)
    for x, y, width, height in boxes:
        assert 0 < x < x + width < float(picture.get("width"))
        assert 0 < y < y + height < float(picture.get("height"))
    for one, other in itertools.permutations(boxes, 2):
        assert any(a[k] + a[k + 2] < b[k] for a, b in ((one, other), (other, one)) for k in (0, 1))


def test_a_big_tree_is_cut_but_keeps_its_path():
    path = {0, 2, 6, 14, 30, 62, 126}
    nodes = [TreeNode((n - 1) // 2 if n else None, [f"n{n}."], on_path=n in path) for n in range(127)]
    working = Working("", [Tree("", nodes, max_nodes=7)])
    for shown in (working.to_text(), working.to_html(), tree_svg(working.blocks[0])):
        assert {n for n in range(127) if f"n{n}." in shown} == set(range(7)) | path
        assert "Showing 11 of 127 nodes." in shown
        assert "30 more below" in shown


def test_depth_is_not_limited_by_recursion():
    nodes = [TreeNode(n - 1 if n else None, [f"n{n}."], on_path=True) for n in range(1500)]
    working = Working("", [Tree("", nodes)])
    assert all("n1499." in shown for shown in (working.to_text(), working.to_html(), str(working.to_dict())))
