// Plays all stems from one clock, so that they add up sample for sample under any gains.

class Player {
  constructor(data, pieces, { onChange, onTick, onError }) {
    Object.assign(this, { pieces, onChange, onTick, onError, rate: data.rate });
    this.duration = data.samples / data.rate;
    this.weights = data.sources.map(() => 0);
    this.context = null; // Browsers allow sound only after the user's first action.
    this.resting = 0;
    this.run = null; // One stretch of playback, from a start to the next pause or jump.
  }

  get playing() {
    return this.run !== null;
  }

  get position() {
    if (this.run?.zero === undefined) return this.resting;
    const played = this.context.currentTime - this.run.zero / this.rate;
    return Math.min(Math.max(played, this.resting), this.run.next / this.rate);
  }

  setWeights(weights, seconds = 0.015) {
    this.weights = weights;
    this.faders?.forEach((fader, stem) =>
      fader.gain.setTargetAtTime(weights[stem], this.context.currentTime, seconds),
    );
  }

  play() {
    if (this.playing) return;
    if (!this.context) this.connect();
    this.context.resume();
    this.onError(null);
    if (this.resting >= this.duration - 0.01) this.resting = 0;
    this.run = { next: Math.round(this.resting * this.rate), nodes: new Set() };
    this.feed(this.run).catch((error) => {
      this.pause();
      this.onError(error);
    });
    this.onChange();
  }

  pause() {
    this.resting = this.position;
    this.run?.nodes.forEach((node) => node.stop());
    this.run = null;
    this.onChange();
  }

  seek(seconds) {
    const resume = this.playing;
    this.pause();
    this.resting = Math.min(Math.max(seconds, 0), this.duration);
    if (resume && this.resting < this.duration - 0.01) this.play();
    this.onChange();
  }

  connect() {
    this.context = new AudioContext({ sampleRate: this.rate, latencyHint: "playback" });
    this.faders = this.weights.map((gain) => new GainNode(this.context, { gain }));
    this.faders.forEach((fader) => fader.connect(this.context.destination));
  }

  /** Keep the next piece queued. `run.zero` is the clock's sample at the recording's start. */
  async feed(run) {
    const AHEAD_S = 5;
    const START_S = 0.12;
    while (this.run === run && this.position < this.duration) {
      const queued = run.next / this.rate;
      if (queued >= this.duration || queued - this.position > AHEAD_S) {
        await new Promise((done) => setTimeout(done, 30));
        this.onTick(); // Unlike drawing, this goes on in a hidden tab.
        continue;
      }
      const index = Math.floor(run.next / this.pieces.size);
      const { buffers } = await this.pieces.get(index);
      if (this.run !== run) return;
      const earliest = Math.ceil((this.context.currentTime + START_S) * this.rate);
      if (run.zero === undefined || run.zero + run.next < earliest) {
        this.resting = queued;
        run.zero = earliest - run.next;
      }
      const skipped = run.next - index * this.pieces.size;
      const nodes = buffers.map((buffer) => new AudioBufferSourceNode(this.context, { buffer }));
      nodes.forEach((node, stem) => {
        node.connect(this.faders[stem]);
        node.onended = () => run.nodes.delete(node);
        node.start((run.zero + run.next) / this.rate, skipped / this.rate);
        run.nodes.add(node);
      });
      run.next += buffers[0].length - skipped;
    }
    if (this.run === run) this.pause();
  }
}
