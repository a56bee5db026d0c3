// Spectrograms on the ERB scale, computed here so that the page need not carry them.

const erbNumber = (hertz) => 21.4 * Math.log10(1 + hertz / 229);
const erbHertz = (number) => 229 * (10 ** (number / 21.4) - 1);

class Spectrograms {
  /** `peak` is the amplitude of the loudest sample: all stems share one colour scale. */
  constructor(rate, peak) {
    this.rate = rate;
    this.size = 2 ** Math.round(Math.log2(0.03 * rate));
    this.range = [erbNumber(60), erbNumber(Math.min(rate / 2, 8000))];
    this.topDb = 20 * Math.log10((peak * this.size) / 16);
    const table = (value) => Float64Array.from({ length: this.size }, (_, i) => value(i));
    this.window = table((i) => Math.sin((Math.PI * i) / this.size) ** 2);
    this.cos = table((i) => Math.cos((2 * Math.PI * i) / this.size));
    this.sin = table((i) => Math.sin((2 * Math.PI * i) / this.size));
    this.reversed = new Uint16Array(this.size);
    for (let i = 1; i < this.size; i++) {
      this.reversed[i] = (this.reversed[i >> 1] >> 1) | (i & 1 ? this.size >> 1 : 0);
    }
  }

  /** How far up the picture a frequency lies, from 0 to 1. */
  height(hertz) {
    return (erbNumber(hertz) - this.range[0]) / (this.range[1] - this.range[0]);
  }

  /** A canvas with the power of both ears, from dark through `colour` to white. */
  picture(buffer, colour) {
    const [ROWS, COLUMNS_PER_S, RANGE_DB] = [128, 100, 65];
    const { size, range, reversed, window } = this;
    const columns = Math.ceil(buffer.duration * COLUMNS_PER_S);
    const edges = Array.from({ length: ROWS + 1 }, (_, row) => {
      const hertz = erbHertz(range[0] + (row / ROWS) * (range[1] - range[0]));
      return Math.round((hertz * size) / this.rate);
    });
    const left = buffer.getChannelData(0);
    const right = buffer.getChannelData(buffer.numberOfChannels - 1);
    const [real, imaginary] = [new Float64Array(size), new Float64Array(size)];
    const image = new ImageData(columns, ROWS);
    const [pixels, shades] = [new Uint32Array(image.data.buffer), shadesOf(colour)];
    for (let column = 0; column < columns; column++) {
      const centred = Math.round(((column + 0.5) * this.rate) / COLUMNS_PER_S - size / 2);
      const start = Math.max(0, Math.min(centred, left.length - size));
      for (let i = 0; i < size; i++) {
        const inside = start + i < left.length;
        real[reversed[i]] = inside ? left[start + i] * window[i] : 0;
        imaginary[reversed[i]] = inside ? right[start + i] * window[i] : 0;
      }
      this.transform(real, imaginary);
      for (let row = 0; row < ROWS; row++) {
        // With the ears as real and imaginary part, a bin and its mirror hold both their powers.
        const stop = Math.max(edges[row + 1], edges[row] + 1);
        let power = 0;
        for (let bin = edges[row]; bin < stop; bin++) {
          power += real[bin] ** 2 + imaginary[bin] ** 2;
          power += real[size - bin] ** 2 + imaginary[size - bin] ** 2;
        }
        const share = 1 + (10 * Math.log10(power / 4) - this.topDb) / RANGE_DB;
        const shade = Math.round(255 * Math.min(Math.max(share, 0), 1));
        pixels[(ROWS - 1 - row) * columns + column] = shades[shade];
      }
    }
    const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: ROWS });
    canvas.getContext("2d").putImageData(image, 0, 0);
    return canvas;
  }

  /** The Fourier transform, in place, of samples in bit-reversed order. */
  transform(real, imaginary) {
    const { size, cos, sin } = this;
    for (let half = 1; half < size; half *= 2) {
      const stride = size / (2 * half);
      for (let first = 0; first < size; first += 2 * half) {
        for (let a = first, turn = 0; a < first + half; a++, turn += stride) {
          const b = a + half;
          const re = real[b] * cos[turn] + imaginary[b] * sin[turn];
          const im = imaginary[b] * cos[turn] - real[b] * sin[turn];
          real[b] = real[a] - re;
          imaginary[b] = imaginary[a] - im;
          real[a] += re;
          imaginary[a] += im;
        }
      }
    }
  }
}

/** 256 pixels: clear, then `colour` (#rrggbb), then white. */
function shadesOf(colour) {
  const parts = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const bytes = new Uint8ClampedArray(4 * 256);
  for (let shade = 0; shade < 256; shade++) {
    const white = Math.max(0, (shade - 140) / 115);
    const opacity = 255 * Math.min(1, shade / 150) ** 1.5;
    bytes.set([...parts.map((part) => part + white * (255 - part)), opacity], 4 * shade);
  }
  return new Uint32Array(bytes.buffer);
}
