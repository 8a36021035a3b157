"""The peers, each from a frame to a cosine or a distance against one template."""

from importlib.metadata import distribution

import cv2
import numpy as np

from tests.shared import SFACE, YUNET


def write_plain_sface(path):
    """OpenCV cannot run the block-quantised file as it is."""
    import onnx

    from edgeface_export.graph.embedder import plain_graph

    onnx.save(plain_graph(onnx.load(SFACE), tuned=False), path)
    return path


class OpenCv:
    """YuNet and SFace. `height` is the detector's; None runs it on the whole frame."""

    def __init__(self, sface, height=120, confidence=0.6):
        self._detector = cv2.FaceDetectorYN.create(str(YUNET), "", (160, 120), confidence)
        self._recogniser = cv2.FaceRecognizerSF.create(str(sface), "")
        self._height, self._size = height, None
        self._template = np.ones((1, 128), np.float32)

    def embed(self, frame):
        scale = self._height / frame.shape[0] if self._height else 1
        small = cv2.resize(frame, None, fx=scale, fy=scale) if self._height else frame
        if self._size != small.shape:
            self._size = small.shape
            self._detector.setInputSize(small.shape[1::-1])
        faces = self._detector.detect(small)[1]
        if faces is None:
            return None
        face = max(faces, key=lambda row: row[2] * row[3]) / scale
        return self._recogniser.feature(self._recogniser.alignCrop(frame, face))

    def __call__(self, frame):
        feature = self.embed(frame)
        return None if feature is None else self._recogniser.match(feature, self._template)


class Dlib:
    """The HOG detector with no upsampling, five landmarks, and the ResNet."""

    def __init__(self):
        import dlib

        folder = distribution("face_recognition_models").locate_file("face_recognition_models/models")
        self._detector = dlib.get_frontal_face_detector()
        self._landmarks = dlib.shape_predictor(f"{folder}/shape_predictor_5_face_landmarks.dat")
        self._encoder = dlib.face_recognition_model_v1(f"{folder}/dlib_face_recognition_resnet_model_v1.dat")

    def __call__(self, frame):
        rgb = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        box = max(self._detector(rgb, 0), key=lambda one: one.area(), default=None)
        return box and np.linalg.norm(self._encoder.compute_face_descriptor(rgb, self._landmarks(rgb, box)))
