// The stems' samples, loaded a piece at a time so that memory does not grow with length.

function decodeBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes.buffer;
}

class Pieces {
  /** `onProblem` gets an error when a piece fails, and null when that piece arrives after all. */
  constructor(data, onProblem) {
    Object.assign(this, { data, onProblem, failed: null });
    this.size = data.pieceSeconds * data.rate;
    this.count = Math.ceil(data.samples / this.size);
    this.held = new Map();
  }

  /** A promise of {buffers}: one AudioBuffer a stem. The least recently used piece gives way. */
  get(index) {
    const MOST_HELD = 12;
    const piece = this.held.get(index) ?? this.load(index).then((text) => this.decode(text));
    this.held.delete(index);
    this.held.set(index, piece);
    piece.then(
      () => index === this.failed && this.onProblem((this.failed = null)),
      (error) => {
        this.held.delete(index);
        this.failed = index;
        this.onProblem(error);
      },
    );
    if (this.held.size > MOST_HELD) this.held.delete(this.held.keys().next().value);
    return piece;
  }

  async load(index) {
    const embedded = document.getElementById(`piece-${index}`);
    if (embedded) return JSON.parse(embedded.textContent);
    const [path, check] = [`${this.data.audioFolder}/${index}.js`, this.data.checks[index]];
    const script = Object.assign(document.createElement("script"), { src: `${path}?${check}` });
    await new Promise((settled) => {
      script.onload = script.onerror = settled;
      document.head.append(script);
    });
    script.remove();
    if (!script.piece) {
      throw new Error(
        `Cannot read ${path}. Keep the folder ${this.data.audioFolder} beside this page to hear the sound.`,
      );
    }
    if (script.check !== check) {
      throw new Error("The sound beside this page is from another separation. Reload the page.");
    }
    return script.piece;
  }

  decode({ scales, stems }) {
    const { channels, rate } = this.data;
    const buffers = stems.map((text, stem) => {
      const whole = new Int16Array(decodeBase64(text));
      const length = whole.length / channels;
      const buffer = new AudioBuffer({ length, numberOfChannels: channels, sampleRate: rate });
      for (let channel = 0; channel < channels; channel++) {
        const samples = buffer.getChannelData(channel);
        for (let i = 0; i < length; i++) samples[i] = whole[i * channels + channel] * scales[stem];
      }
      return buffer;
    });
    return { buffers };
  }
}
