"""The paper's model: a 4D U-Net that diffuses a cube of Gaussians over time. See docs/paper.md."""
