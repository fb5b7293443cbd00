// Prints an exported model's output for each mono WAV file at 16 kHz, as a line of JSON.
// Usage: node predict.mjs model.onnx clip.wav ...
import { readFileSync } from "node:fs";
import { InferenceSession, Tensor } from "onnxruntime-web";
import wavefile from "wavefile";

const [model, ...clips] = process.argv.slice(2);
const session = await InferenceSession.create(readFileSync(model));
for (const clip of clips) {
  const wave = new wavefile.WaveFile(readFileSync(clip));
  if (wave.fmt.sampleRate !== 16000 || wave.fmt.numChannels !== 1 || wave.bitDepth !== "16") {
    throw new Error(`${clip} should have one channel of 16-bit samples at 16 kHz`);
  }
  const samples = Float32Array.from(wave.getSamples(), (sample) => sample / 32768);
  const outputs = await session.run({ audio: new Tensor(samples) });
  console.log(JSON.stringify(Array.from(outputs[session.outputNames[0]].data)));
}
