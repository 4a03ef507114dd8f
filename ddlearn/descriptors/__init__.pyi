from .change import Change
from .colour import Colour
from .energy import Energy
from .flow import Flow
from .hog_lbp import HOGLBP
from .jet import Jet
from .kinematics import Kinematics
from .layout import Layout
from .lbp import LBP
from .lbp_top import LBPTOP, LBPTOPParts
from .martin import Martin
from .peaks import Peaks
from .phog import PHOG
from .pretrained.dino import Dino
from .pretrained.dino_patches import DinoPatches
from .pretrained.motion_net import CloseUpNet, MotionNet
from .pretrained.xclip import XClip
from .protocol import Descriptor, PatchDescriptor
from .space_time_patches import SpaceTimePatches
from .texture import Texture
from .variogram import Variogram

__all__ = [
    "HOGLBP",
    "LBP",
    "LBPTOP",
    "PHOG",
    "Change",
    "CloseUpNet",
    "Colour",
    "Descriptor",
    "Dino",
    "DinoPatches",
    "Energy",
    "Flow",
    "Jet",
    "Kinematics",
    "LBPTOPParts",
    "Layout",
    "Martin",
    "MotionNet",
    "PatchDescriptor",
    "Peaks",
    "SpaceTimePatches",
    "Texture",
    "Variogram",
    "XClip",
]
