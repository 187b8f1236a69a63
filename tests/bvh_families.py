"""Write a known performance as the BVH files of different tools would hold it.

The writer uses scipy alone. Its world is the project's: Z up, facing −Y, in metres.
"""

import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation, Slerp

from humandiff.rigged.poses import Poses
from humandiff.skeleton import JOINT
from humandiff_training.example.motions import write_example_motions
from humandiff_training.motions.bvh import read_bvh

X, Y, Z = np.eye(3)
SIDES = (("Left", 1), ("Right", -1))
UPS = {
    "Y": Rotation.from_euler("x", -90, degrees=True),
    "Z": Rotation.identity(),
    "-Y": Rotation.from_euler("x", 90, degrees=True),
    "X": Rotation.from_euler("y", 90, degrees=True),
}


@dataclass(frozen=True)
class Performance:
    """On the 31 joints, at 30 frames a second."""

    t_pose: np.ndarray  # [J, 3]
    turns: np.ndarray  # [T, J, 3, 3], in world space, away from the T-pose
    positions: np.ndarray  # [T, J, 3]


def performance_of(path, metres):
    recording = read_bvh(path)
    rotations, positions = recording.rotations.double().numpy(), recording.positions.double().numpy() * metres
    return Performance(positions[0], rotations[1:] @ rotations[0].transpose(0, 2, 1), positions[1:])


@cache
def example(action):
    with tempfile.TemporaryDirectory() as folder:
        write_example_motions(Path(folder))
        return performance_of(Path(folder) / f"{action}_2.bvh", 0.01)


@cache
def lively_walk(frames=60):
    """Waves with the right arm as it walks, twists its chest, looks about and rolls its left hand."""
    walk, wave = example("walk"), example("wave")
    turns, sway = walk.turns[:frames].copy(), np.sin(np.arange(frames) * 2 * np.pi / 30)[:, None]
    turns[:, JOINT["RightArm"] :] = wave.turns[:frames, JOINT["RightArm"] :]
    turns[:, JOINT["LeftHand"] : JOINT["RightShoulder"]] @= Rotation.from_rotvec(0.6 * sway * X).as_matrix()[:, None]
    turns[:, JOINT["Head"]] = Rotation.from_rotvec(0.5 * sway * Z + 0.2 * X).as_matrix()
    chest = Rotation.from_rotvec(0.2 * sway * Z + 0.1 * X).as_matrix()[:, None]
    turns[:, JOINT["Spine1"] :] = chest @ turns[:, JOINT["Spine1"] :]
    poses = Poses(torch.from_numpy(turns), torch.from_numpy(walk.positions[:frames, 0]))
    return Performance(walk.t_pose, turns, poses.positions(torch.from_numpy(walk.t_pose)).numpy())


@dataclass(frozen=True)
class Family:
    """In names, {side} is Left or Right, {s} is L or R, and both have a lower-case twin."""

    spine: str  # from the pelvis to the chest
    neck: str  # up to the head
    arm: str  # collar, upper arm, forearm, hand; "-" for one that is missing
    leg: str  # hip bone, thigh, shin, foot, toe
    rest: str = "T"  # or "A", "down", "splayed", "along X", "mirrored X", "along Y", "arms along Y", "random"
    order: str = "ZYX"  # or "mixed"
    unit: float = 0.01
    up: str = "Y"
    fps: float = 30
    channels: str = "3"  # or "6", or "6 as changes"
    root: str = ""
    prefix: str = ""
    twists: str = ""  # "leaves" or "inline"
    fingers: bool = False
    extras: bool = False  # IK targets, a skirt, hair and a tail
    tips: bool = True  # whether End Sites have a length
    t_pose_first: bool = False


_ARM = "{side}Shoulder {side}Arm {side}ForeArm {side}Hand"
_LEG = "- {side}UpLeg {side}Leg {side}Foot {side}ToeBase"
CMU = Family(
    "Hips LowerBack Spine Spine1",
    "Neck Neck1 Head",
    _ARM,
    "{s}HipJoint" + _LEG[1:],
    "splayed",
    unit=0.05644,
    fps=120,
    t_pose_first=True,
)
MIXAMO = Family(
    "Hips Spine Spine1 Spine2",
    "Neck Head HeadTop_End",
    _ARM,
    _LEG,
    order="ZXY",
    channels="6",
    prefix="mixamorig:",
    fingers=True,
)
FAMILIES = {
    "CMU": CMU,
    "CMU, no T-pose": replace(CMU, t_pose_first=False),
    "Mixamo": MIXAMO,
    "Mixamo, bones along Y": replace(MIXAMO, rest="along Y", unit=1, fps=24, channels="3"),
    "Unreal": Family(
        "pelvis spine_01 spine_02 spine_03 spine_04 spine_05",
        "neck_01 neck_02 head",
        "clavicle_{l} upperarm_{l} lowerarm_{l} hand_{l}",
        "- thigh_{l} calf_{l} foot_{l} ball_{l}",
        "A",
        "XYZ",
        up="Z",
        fps=60,
        root="root",
        twists="leaves",
        fingers=True,
        extras=True,
    ),
    "Bandai-Namco": Family(
        "Hips Spine Chest",
        "Neck Head",
        "Shoulder_{s} UpperArm_{s} LowerArm_{s} Hand_{s}",
        "- UpperLeg_{s} LowerLeg_{s} Foot_{s} Toes_{s}",
        "mirrored X",
        "ZXY",
        channels="6",
        root="joint_Root",
        tips=False,
    ),
    "LaFAN1": Family("Hips Spine Spine1 Spine2", "Neck Head", _ARM, _LEG[:-4], "along X", tips=False),
    "LaFAN1, re-solved": Family(
        "Hips Spine Spine1 Spine2 Spine3",
        "Neck Neck1 Head HeadEnd",
        _ARM,
        _LEG,
        "arms along Y",
        fps=60,
        channels="6",
        fingers=True,
        tips=False,
    ),
    "SMPL": Family(
        "pelvis spine1 spine2 spine3",
        "neck head",
        "{left}_collar {left}_shoulder {left}_elbow {left}_wrist",
        "- {left}_hip {left}_knee {left}_ankle {left}_foot",
        unit=1,
        fps=20,
        tips=False,
    ),
    "Rokoko": Family(
        "Hips Spine1 Spine2 Spine3 Spine4",
        "Neck Head",
        _ARM,
        "- {side}Thigh {side}Shin {side}Foot {side}Toe",
        order="YXZ",
        fps=100,
        root="Root",
        fingers=True,
    ),
    "Perception Neuron": Family(
        "Hips Spine Spine1 Spine2 Spine3",
        "Neck Head",
        _ARM,
        "- {side}UpLeg {side}Leg {side}Foot -",
        order="YXZ",
        fps=125,
        channels="6",
        fingers=True,
    ),
    "Biovision": Family(
        "Hips Chest",
        "Neck Head",
        "{side}Collar {side}Shoulder {side}Elbow {side}Wrist",
        "- {side}Hip {side}Knee {side}Ankle -",
        "down",
        "ZXY",
        unit=0.0254,
    ),
    "nameless, inline twists": Family(
        "a b c",
        "d e",
        "f{n} g{n} h{n} i{n}",
        "j{n} k{n} m{n} n{n} o{n}",
        "A",
        "mixed",
        0.001,
        "-Y",
        25,
        "6 as changes",
        twists="inline",
        extras=True,
    ),
    "nameless, random axes": Family(
        "a b c d",
        "e f",
        "g{n} h{n} i{n} j{n}",
        "- k{n} m{n} n{n} o{n}",
        "random",
        "mixed",
        2.5,
        "X",
        29.97,
        twists="leaves",
    ),
    "stick figure": Family("a", "", "- b{n} c{n} d{n}", "- e{n} f{n} g{n} -", "down", "XZY", 1, "Z"),
}


@dataclass(eq=False)
class Node:
    name: str  # empty for an End Site
    parent: "Node | None"
    place: np.ndarray  # in the T-pose
    driver: int | None  # the joint of the performance that turns it; None stays still
    limb: str = ""
    sign: int = 0


def _skeleton(family, t_pose):
    nodes = []

    def add(name, parent, place, driver, limb="", sign=0):
        if name == "-":
            return parent
        side = {1: "Left", -1: "Right", 0: " "}[sign]
        name = name.format(side=side, left=side.lower(), s=side[0], l=side[0].lower(), n=2 - sign)
        nodes.append(Node(name and family.prefix + name, parent, place, JOINT.get(driver), limb, sign))
        return nodes[-1]

    def at(name):
        return t_pose[JOINT[name]]

    def add_limb(names, parent, drivers, limb, sign):
        for index, (name, driver) in enumerate(zip(names, drivers, strict=True)):
            parent = add(name, parent, at(driver), driver, limb, sign)
            if family.twists and index < 2:
                twist = add(f"{name}_2", parent, 0.45 * at(driver) + 0.55 * at(drivers[index + 1]), driver, limb, sign)
                parent = twist if family.twists == "inline" else parent
        return parent

    def add_chain(name, parent, step, count, driver, limb="", sign=0):
        for index in range(count):
            parent = add(f"{name}{index}", parent, parent.place + step, driver, limb, sign)

    hips, shoulders = (at("LeftUpLeg") + at("RightUpLeg")) / 2, (at("LeftArm") + at("RightArm")) / 2
    root = chest = add(family.root, None, np.zeros(3), None) if family.root else None
    names, height = family.spine.split(), shoulders[2] - hips[2]
    for index, name in enumerate(names):
        share = index / max(len(names) - 1, 1)
        driver = ["Hips", "LowerBack", "Spine", "Spine1"][round(3 * share)]
        chest = add(name, chest, hips + (0.12 + 0.6 * share) * height * Z, driver)
    pelvis, head = nodes[bool(root)], chest
    for index, name in enumerate(names := family.neck.split()):
        driver = "Head" if "head" in name.lower() or name == names[-1] else "Neck1"
        head = add(name, head, hips + (height + 0.05 + 0.07 * index) * Z, driver)

    for side, sign in SIDES[:: 1 if family.order < "Z" else -1]:
        hip, *names, toe = family.leg.split()
        parent = add(hip, pelvis, pelvis.place, "Hips", "", sign)
        foot = add_limb(names, parent, [side + part for part in ("UpLeg", "Leg", "Foot")], "leg", sign)
        add("" if toe == "-" else toe, foot, at(side + "ToeBase"), side + "Foot", "leg", sign)
        collar, *names = family.arm.split()
        parent = add(collar, chest, at(side + "Arm") * [0.25, 1, 1] + 0.75 * shoulders * X, "Spine1", "collar", sign)
        hand = add_limb(names, parent, [side + part for part in ("Arm", "ForeArm", "Hand")], "arm", sign)
        hand.driver = JOINT[side + "FingerBase"]
        for index, finger in enumerate(["Middle", "Index", "Ring", "Pinky", "Thumb"] if family.fingers else []):
            step = np.array([0.04 * sign, [0, -0.008, 0.007, 0.012, -0.025][index], -0.01 * (finger == "Thumb")])
            add_chain("{side}Hand" + finger, hand, step, 4 - (finger == "Thumb"), side + "FingerBase", "arm", sign)
        if family.extras:
            add_chain("p{n}_", pelvis, np.array([0.05 * sign, 0.03, -0.2]), 4, "Hips", "", sign)
            add_chain("q{n}_", head, np.array([0.04 * sign, 0.04, -0.15]), 4, "Head", "", sign)
            add("ik_foot_{l}", root or pelvis, at(side + "Foot"), None, "", sign)
    if family.extras:
        add_chain("r", pelvis, np.array([0, 0.15, -0.05]), 6, "Hips")
    for node in [node for node in nodes if node.name and all(other.parent is not node for other in nodes)]:
        step = 0.12 * Z if node.driver == JOINT["Head"] else 0.06 * unit(node.place - node.parent.place)
        step = 0.06 * unit(step * [1, 1, 0]) if node.limb == "leg" and step[1] < -0.03 else step
        add("", node, node.place + step * family.tips, None, node.limb, node.sign)
    return nodes


def unit(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _axes(family, node, nodes, random):
    """How the joint's own axes lie in the T-pose. With all angles zero they would lie along the file's."""
    to_world = UPS[family.up].inv()
    if family.rest == "random":
        return Rotation.random(random_state=random)
    if (
        "X" in family.rest
        or family.rest == "along Y"
        or (family.rest == "arms along Y" and node.limb in ("arm", "collar"))
    ):
        bones = [child.place - node.place for child in nodes if child.parent is node]
        if node.limb == "" or not bones:
            bones = [Z]
        direction = bones[0] if bones[0].any() else node.place - node.parent.place
        direction = direction * (-1 if family.rest == "mirrored X" and node.sign < 0 else 1)
        across = [X, Z] if node.limb in ("", "leg") else [-Y, Z]
        return Rotation.align_vectors([direction, across[0]], [X, Y] if "X" in family.rest else [Y, Z], [np.inf, 1])[0]
    degrees = {("A", "arm"): -48, ("down", "arm"): -90, ("splayed", "leg"): 21}.get((family.rest, node.limb), 0)
    return Rotation.from_rotvec(node.sign * degrees * Y, degrees=True) * to_world


def write_family(path, performance, family, seed=0):
    random, nodes = np.random.default_rng(seed), _skeleton(family, performance.t_pose)
    frames = np.arange(len(performance.turns))
    times = np.minimum(np.arange(np.ceil(frames[-1] * family.fps / 30 - 1e-6) + 1) * 30 / family.fps, frames[-1])
    hip_joints = [JOINT["LeftUpLeg"], JOINT["RightUpLeg"]]
    hips = np.stack([np.interp(times, frames, each) for each in performance.positions[:, hip_joints].mean(1).T], -1)
    hips_at_rest = performance.t_pose[hip_joints].mean(0)
    stage = UPS[family.up] * Rotation.from_rotvec(random.uniform(-3, 3) * Z)
    if family.t_pose_first:
        hips = np.concatenate([hips_at_rest[None], hips])
    hips = hips + np.array([2.0, -3.0, 0.0])

    @cache
    def turns(driver):
        each = (
            Rotation.identity(len(times))
            if driver is None
            else Slerp(frames, Rotation.from_matrix(performance.turns[:, driver]))(times)
        )
        return Rotation.concatenate([Rotation.identity(1), each]) if family.t_pose_first else each

    axes = {node: _axes(family, node, nodes, random) for node in nodes if node.name}
    columns = []

    def block(node):
        parent = node.parent
        offset = np.zeros(3) if parent is None else axes[parent].inv().apply(node.place - parent.place) / family.unit
        lines = ["OFFSET " + " ".join(f"{value:.7g}" for value in offset)]
        if not node.name:
            return ["End Site", "{", *lines, "}"]
        outer = Rotation.identity() if parent is None else stage * turns(parent.driver) * axes[parent]
        moves = None
        if node.driver is not None and (parent is None or parent.driver is None):
            moves = outer.inv().apply(stage.apply(hips + turns(0).apply(node.place - hips_at_rest))) / family.unit
        elif family.channels != "3":
            moves = np.tile(offset * (family.channels == "6"), (len(hips), 1))
        order = "".join(random.permutation(list("XYZ"))) if family.order == "mixed" else family.order
        angles = (outer.inv() * stage * turns(node.driver) * axes[node]).as_euler(order, True, suppress_warnings=True)
        channels = [f"{axis}position" for axis in "XYZ" if moves is not None] + [f"{axis}rotation" for axis in order]
        columns.extend([angles] if moves is None else [moves, angles])
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        lines += [line for child in nodes if child.parent is node for line in block(child)]
        return [f"{'JOINT' if parent else 'ROOT'} {node.name}", "{", *("  " + line for line in lines), "}"]

    lines = ["HIERARCHY", *block(nodes[0]), "MOTION", f"Frames: {len(hips)}", f"Frame Time: {1 / family.fps:.7f}"]
    np.savetxt(path, np.concatenate(columns, axis=1), fmt="%.6g", header="\n".join(lines), comments="")
