"""Draws placed models with MuJoCo.

The compiled model is only a store of meshes and textures. Each picture's scene is filled in directly, so anything can
be rearranged, and only what lies in view is drawn. It takes two passes: colour, then labels with depth.
"""

import importlib.util
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, invert
from egomem_ros.lab.sim.meshes import Mesh
from egomem_ros.lab.sim.models import BACKGROUND, PERSON, Model, Part, Placed, sphere_margins
from egomem_ros.lab.sim.rooms import Lighting

# OSMesa makes its LLVM's symbols global, and torch's triton, which has another LLVM, crashes if it is loaded later.
if os.environ.setdefault("MUJOCO_GL", "osmesa") == "osmesa" and importlib.util.find_spec("triton"):
    importlib.import_module("triton")
import mujoco

NEAR, FAR = 0.04, 20.0
MOST_PARTS = 6000
BEYOND = 0.15  # metres past the picture's border are drawn too, so that shadows don't pop in
_PHOTO_CODE, _PERSON_CODE, _BACKGROUND_CODE = range(0xFFFC, 0xFFFF)  # MuJoCo does not draw a code of 0


@dataclass(frozen=True)
class Still:
    """A flawless picture with its truth; `noise` makes it what a camera would give."""

    colour: Array
    depth: Array
    instances: Array  # uint16: an object's label, or 0
    people: Array  # bool: hands, people and robot arms
    pictured: Array  # bool: background that shows a real photo, in which there may be objects without a label
    intrinsics: Intrinsics
    pose: Array
    names: dict[int, str]  # by label: the scan, or the kind of shape


def _compile(meshes: Sequence[Mesh], textures: Sequence[Array], width: int, height: int) -> Any:
    spec = mujoco.MjSpec()
    spec.visual.global_.offwidth, spec.visual.global_.offheight = width, height
    spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 1024
    for number, mesh in enumerate(meshes):
        entry = spec.add_mesh(name=str(number), inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL)
        entry.uservert, entry.userface = mesh.vertices.ravel().tolist(), mesh.faces.ravel().tolist()
        entry.usernormal, entry.usertexcoord = mesh.normals.ravel().tolist(), mesh.uv.ravel().tolist()
    for number, texture in enumerate(textures):
        entry = spec.add_texture(name=str(number), type=mujoco.mjtTexture.mjTEXTURE_2D, nchannel=3)
        entry.height, entry.width, entry.data = *texture.shape[:2], texture.tobytes()
    spec.add_material(name="any")
    model = spec.compile()
    # The compiler moves each mesh to its axes of inertia.
    model.mesh_vert[:] = np.vstack([mesh.vertices for mesh in meshes])
    model.mesh_normal[:] = np.vstack([mesh.normals for mesh in meshes])
    return model


def _occlusion(depth: Array, fx: float) -> Array:
    """Returns how hemmed in each pixel is, from 0 to 1. Inverse depth is linear on a plane, so planes get 0."""
    step = max(round(depth.shape[1] / 213), 1)
    z = np.ascontiguousarray(depth[step // 2 :: step, step // 2 :: step])
    margin = round(0.06 * fx / step) + 1
    padded = np.pad(1 / z, margin, mode="reflect", reflect_type="odd")
    total: Array = np.zeros_like(z)
    angles = np.geomspace(0.008, 0.06, 14)
    for number, angle in enumerate(angles):
        offset = np.round(angle * fx / step * np.array([np.cos(number * 2.4), np.sin(number * 2.4)])).astype(int)
        one, other = (padded[y : y + z.shape[0], x : x + z.shape[1]] for x, y in (margin + offset, margin - offset))
        hollow = ((one + other) * z - 2) / np.float32(angle)
        # Something far in front hides no light.
        total += np.clip(np.minimum(hollow, 2.2 - hollow / 2), 0, 1)
    return cv2.resize(cv2.blur(total / len(angles), (5, 5)), (depth.shape[1], depth.shape[0]))


class Renderer:
    """Draws the parts of `models`, at sizes up to `width` by `height`."""

    def __init__(self, models: Iterable[Model], width: int, height: int) -> None:
        parts = [part for model in dict.fromkeys(models) for part in model.parts]
        textures = {id(part.paint.texture): part.paint.texture for part in parts if part.paint.texture is not None}
        self._meshes = {mesh: number for number, mesh in enumerate(dict.fromkeys(part.mesh for part in parts))}
        self._textures = {key: number for number, key in enumerate(textures)}
        model = _compile(list(self._meshes), list(textures.values()), width, height)
        self._gl = mujoco.GLContext(width, height)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._scene = mujoco.MjvScene(model, min(MOST_PARTS, len(parts) * 4))
        self._geoms = self._scene.geoms
        zeros, identity, white = np.zeros(3), np.eye(3).ravel(), np.ones(4, np.float32)
        for geom in self._geoms:  # they are allocated but not cleared
            mujoco.mjv_initGeom(geom, mujoco.mjtGeom.mjGEOM_MESH, zeros, zeros, identity, white)
            geom.category, geom.matid, geom.texcoord, geom.texrepeat = mujoco.mjtCatBit.mjCAT_DYNAMIC, 0, 1, (1, 1)
        for flag in ("REFLECTION", "SKYBOX", "HAZE"):
            self._scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False

    def __enter__(self) -> "Renderer":
        return self

    def __exit__(self, *_: object) -> None:
        self._gl.make_current()
        self._context.free()
        self._gl.free()

    def draw(self, scene: Sequence[Placed], lighting: Lighting, pose: Array, intrinsics: Intrinsics) -> Still:
        """The first of `scene` is the room's shell, which lets the light through."""
        self._gl.make_current()
        self._aim(pose, intrinsics)
        self._fill(scene, pose, intrinsics)
        codes, buffer = self._pass(intrinsics, labels=True)
        depth = NEAR * FAR / (NEAR + buffer * (FAR - NEAR))
        self._light(lighting, pose, float(np.percentile(depth[::16, ::16], 90)))
        colour, _ = self._pass(intrinsics, labels=False)
        shade = 1 - 0.8 * lighting.occlusion * _occlusion(depth, intrinsics.fx)
        colour = cv2.multiply(colour, cv2.merge([shade] * 3), dtype=cv2.CV_8U)
        labels = codes[..., 0] | codes[..., 1].astype(np.uint16) << 8
        people, pictured = labels == _PERSON_CODE, labels == _PHOTO_CODE
        labels[labels >= _PHOTO_CODE] = BACKGROUND
        names = {placed.label: placed.model.name for placed in scene if placed.label > 0}
        return Still(colour, depth, labels, people, pictured, intrinsics, pose, names)

    def _aim(self, pose: Array, k: Intrinsics) -> None:
        for camera in self._scene.camera:
            camera.pos, camera.forward, camera.up = pose[:3, 3], pose[:3, 2], -pose[:3, 1]
            camera.frustum_near, camera.frustum_far = NEAR, FAR
            camera.frustum_top = NEAR * (k.cy + 0.5) / k.fy
            camera.frustum_bottom = NEAR * (k.cy + 0.5 - k.height) / k.fy
            camera.frustum_center = NEAR * (k.width / 2 - k.cx - 0.5) / k.fx
            camera.frustum_width = NEAR * k.width / 2 / k.fx

    def _fill(self, scene: Sequence[Placed], pose: Array, k: Intrinsics) -> None:
        to_camera, count = invert(pose), 0
        wholes = np.array([[*placed.pose[:3, 3], placed.model.reach] for placed in scene])
        for placed in compress(scene, sphere_margins(wholes, to_camera, k) > -BEYOND):
            inside = sphere_margins(placed.model.spheres, to_camera @ placed.pose, k)
            seen = np.flatnonzero(inside > -BEYOND)[: len(self._geoms) - count]
            for number, matrix in zip(seen, placed.pose @ placed.model.matrices[seen]):
                self._set(self._geoms[count], placed.model.parts[number], matrix, placed.label)
                self._geoms[count].castshadow = placed is not scene[0]
                count += 1
        self._scene.ngeom = count

    def _set(self, geom: Any, part: Part, matrix: Array, label: int) -> None:
        paint = part.paint
        geom.dataid, geom.texid = 2 * self._meshes[part.mesh], self._textures.get(id(paint.texture), -1)
        geom.pos, geom.mat, geom.rgba = matrix[:3, 3], matrix[:3, :3], (*paint.colour, paint.opacity)
        geom.specular, geom.shininess, geom.emission = paint.gloss, 0.15 + paint.gloss / 3, paint.glow
        geom.transparent = paint.opacity < 1
        unlabelled = _PHOTO_CODE if paint.photo else _BACKGROUND_CODE
        geom.segid = (_PERSON_CODE if label == PERSON else label or unlabelled) - 1

    def _light(self, lighting: Lighting, pose: Array, reach: float) -> None:
        """Spends the shadow map on the first `reach` metres before the camera."""
        fill, key, *lamps = self._scene.lights[: 2 + len(lighting.lamps)]
        self._scene.nlight = 2 + len(lamps)
        for light in (fill, key):
            light.type, light.attenuation = mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, (1, 0, 0)
        fill.dir, fill.ambient, fill.diffuse = pose[:3, 2], lighting.ambient * 0.8, lighting.ambient * 0.35
        key.dir, key.diffuse, key.specular, key.castshadow = lighting.direction, lighting.key, lighting.key, True
        key.pos = pose[:3, 3] + 0.55 * reach * pose[:3, 2] - 5 * lighting.direction
        self._context.shadowClip = reach
        for light, (position, colour) in zip(lamps, lighting.lamps):
            light.type, light.cutoff, light.attenuation = mujoco.mjtLightType.mjLIGHT_SPOT, 180, (0.7, 0, 0.2)
            light.pos, light.dir, light.diffuse, light.specular = position, (0, 0, -1), colour, colour

    def _pass(self, k: Intrinsics, labels: bool) -> tuple[Array, Array]:
        flags, flag = self._scene.flags, mujoco.mjtRndFlag
        flags[flag.mjRND_SEGMENT] = flags[flag.mjRND_IDCOLOR] = labels
        flags[flag.mjRND_SHADOW] = not labels
        viewport = mujoco.MjrRect(0, 0, k.width, k.height)
        rgb, buffer = np.empty((k.height, k.width, 3), np.uint8), np.empty((k.height, k.width), np.float32)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(rgb, buffer if labels else None, viewport, self._context)
        return cv2.flip(rgb, 0), buffer[::-1]
