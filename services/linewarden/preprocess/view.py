"""From a view's frame to a located part: the one path that training and serving share."""

from collections.abc import Callable
from dataclasses import dataclass

from linewarden.contract.errors import Undecidable
from linewarden.contract.geometry import Affine, Image, share_outside, transform
from linewarden.contract.v1.frame_pb2 import Frame
from linewarden.contract.v1.verdict_pb2 import CAUSE_PART_NOT_FOUND, CAUSE_SEVERAL_PARTS, Pose
from linewarden.preprocess.decode import decode
from linewarden.recipe.schema import Locate

_MAX_OUTSIDE = 0.02  # share of the outline that may lie past the frame's edge


@dataclass(frozen=True)
class Located:
    pose: Pose
    placement: Affine  # from the template to the frame
    template_shape: tuple[int, ...]


class Locator:
    """Finds the part in one view's frames."""

    def __init__(self, spec: Locate, read: Callable[[str], bytes]) -> None:
        from linewarden.preprocess.locate import Matcher  # LLVM, which only this needs

        template = decode(Frame(encoded=read(spec.template)))
        self.mask = decode(Frame(encoded=read(spec.mask))) if spec.mask else None
        self._matcher = Matcher(template, self.mask, max_angle=spec.max_angle, scale=spec.scale)
        self._template_shape = template.shape
        self._min_score = spec.min_score

    def locate(self, image: Image) -> Located:
        """Where the part is, or `Undecidable`."""
        matches = self._matcher.find(image, min_score=self._min_score, limit=2)
        if not matches:
            raise Undecidable(CAUSE_PART_NOT_FOUND, "the part was not found whole in the frame")
        if len(matches) > 1:  # the better match is the more likely to be good, and would pass both
            raise Undecidable(CAUSE_SEVERAL_PARTS, "the frame shows more than one part")
        pose, score = matches[0].pose, matches[0].score
        placement = pose.affine(self._template_shape)
        if share_outside(transform(placement, self._matcher.outline), image.shape) > _MAX_OUTSIDE:
            raise Undecidable(CAUSE_PART_NOT_FOUND, "the part is cut off by the frame's edge")
        found = Pose(x=pose.x, y=pose.y, angle=pose.angle, scale=pose.scale, score=score)
        return Located(found, placement, self._template_shape)
