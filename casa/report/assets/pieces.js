// The stems' samples, loaded a piece at a time so that memory does not grow with length.

function decodeBase64(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes.buffer;
}

class Pieces {
  constructor(data) {
    this.data = data;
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
    piece.catch(() => this.held.delete(index));
    if (this.held.size > MOST_HELD) this.held.delete(this.held.keys().next().value);
    return piece;
  }

  async load(index) {
    const embedded = document.getElementById(`piece-${index}`);
    if (embedded) return JSON.parse(embedded.textContent);
    const script = document.createElement("script");
    script.src = `${this.data.audioFolder}/${index}.js`;
    await new Promise((settled) => {
      script.onload = script.onerror = settled;
      document.head.append(script);
    });
    script.remove();
    if (script.piece) return script.piece;
    throw new Error(
      `Cannot read ${script.getAttribute("src")}. ` +
        `Keep the folder ${this.data.audioFolder} beside this page to hear the sound.`,
    );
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
