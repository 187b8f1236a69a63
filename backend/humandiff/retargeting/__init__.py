"""Put a motion that was made for another skeleton on a figure."""

from humandiff.retargeting.bodies import motion_for_body
from humandiff.retargeting.from_bvh import motion_from_bvh

__all__ = ["motion_for_body", "motion_from_bvh"]
