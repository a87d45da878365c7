"""Okabe and Ito's colours, which stay distinct under the common colour-vision deficiencies."""

BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
SKY, PURPLE, INK, GREY, PALE = "#56b4e9", "#cc79a7", "#1c2329", "#7b858e", "#e3e7ea"
