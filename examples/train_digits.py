"""Trains digits.onnx and picks digit.npy, writing both beside this file. Needs torch, onnx and scikit-learn."""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

FOLDER = Path(__file__).parent
EPOCHS = 30
BATCH_SIZE = 64


def create_network() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Conv2d(16, 32, 3, padding=1, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(32 * 4 * 4, 10),
    )


def train(network: nn.Module, images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).tensor_split(len(images) // BATCH_SIZE):
            optimizer.zero_grad()
            torch.autograd.backward(nn.functional.cross_entropy(network(images[batch]), labels[batch]))
            optimizer.step()
        schedule.step()


def export(classifier: nn.Module, image: torch.Tensor) -> None:
    torch.onnx.export(
        classifier,
        (image,),
        str(FOLDER / "digits.onnx"),
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)  # the rounding of sums, and so the weights, would depend on the core count
    digits = load_digits()
    images = (digits.images[:, None] / 16).astype(np.float32)
    parts = train_test_split(images, digits.target, test_size=0.2, stratify=digits.target, random_state=0)
    train_images, test_images, train_labels, test_labels = map(torch.from_numpy, parts)

    network = create_network()
    train(network, train_images, train_labels)
    classifier = nn.Sequential(*network.children(), nn.Softmax(dim=1)).eval()
    export(classifier, test_images[:1])
    np.save(FOLDER / "digit.npy", test_images[:1].numpy())

    correct = int((classifier(test_images).argmax(dim=1) == test_labels).sum())
    print(f"{correct} of {len(test_labels)} held-out images are right; digit.npy shows a {int(test_labels[0])}")


if __name__ == "__main__":
    main()
