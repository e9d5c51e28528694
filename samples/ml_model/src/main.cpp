/* SPDX-License-Identifier: Apache-2.0 */

#include <tensorflow/lite/micro/micro_interpreter.h>
#include <tensorflow/lite/micro/micro_mutable_op_resolver.h>
#include <zephyr/sys/printk.h>

namespace {

/* The report finds the model by its content, and the arena by its name. */
alignas(16) const uint8_t stripes_model[] = {
#include "stripes.inc"
};
alignas(16) uint8_t tensor_arena[2560];

const char *const directions[] = {"horizontal", "vertical"};

void draw_stripes(TfLiteTensor *picture, bool vertical)
{
	const int side = picture->dims->data[1];

	for (int y = 0; y < side; y++) {
		for (int x = 0; x < side; x++) {
			picture->data.int8[y * side + x] = ((vertical ? x : y) & 2) ? 100 : -100;
		}
	}
}

} /* namespace */

int main()
{
	tflite::MicroMutableOpResolver<5> resolver;

	resolver.AddAveragePool2D();
	resolver.AddConv2D();
	resolver.AddFullyConnected();
	resolver.AddReshape();
	resolver.AddSoftmax();

	tflite::MicroInterpreter interpreter(tflite::GetModel(stripes_model), resolver,
					     tensor_arena, sizeof(tensor_arena));

	if (interpreter.AllocateTensors() != kTfLiteOk) {
		printk("the arena is too small\n");
		return 1;
	}
	printk("arena: %zu of %zu bytes used\n", interpreter.arena_used_bytes(),
	       sizeof(tensor_arena));

	for (int direction = 0; direction < 2; direction++) {
		draw_stripes(interpreter.input(0), direction == 1);
		if (interpreter.Invoke() != kTfLiteOk) {
			printk("inference failed\n");
			return 1;
		}
		const int8_t *scores = interpreter.output(0)->data.int8;

		printk("%s stripes look %s\n", directions[direction],
		       directions[scores[1] > scores[0]]);
	}
	return 0;
}
