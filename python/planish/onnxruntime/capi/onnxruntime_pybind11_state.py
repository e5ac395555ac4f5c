"""Planish's errors, under the names by which clients catch ONNX Runtime's."""

from planish import ArgumentError, Error, FileError, ModelError, UnsupportedError

Fail = Error
InvalidArgument = ArgumentError
InvalidGraph = ModelError
InvalidProtobuf = ModelError
NoSuchFile = FileError
NotImplemented = UnsupportedError
RuntimeException = ModelError
