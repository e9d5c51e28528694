/* Sets a fan's speed by two buttons, remembers it, and reports it as JSON. */
#include <zephyr/data/json.h>
#include <zephyr/drivers/pwm.h>
#include <zephyr/drivers/watchdog.h>
#include <zephyr/input/input.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/settings/settings.h>
#include <zephyr/shell/shell.h>
#include <zephyr/zbus/zbus.h>

LOG_MODULE_REGISTER(node, LOG_LEVEL_DBG);

struct state {
	int32_t percent;
	int32_t changes;
};

static const struct json_obj_descr state_fields[] = {
	JSON_OBJ_DESCR_PRIM(struct state, percent, JSON_TOK_NUMBER),
	JSON_OBJ_DESCR_PRIM(struct state, changes, JSON_TOK_NUMBER),
};

static const struct pwm_dt_spec fan = PWM_DT_SPEC_GET(DT_ALIAS(pwm_led0));
static const struct device *const watchdog = DEVICE_DT_GET(DT_ALIAS(watchdog0));
static struct state state = {.percent = 50};

ZBUS_SUBSCRIBER_DEFINE(controller, 4);
ZBUS_CHAN_DEFINE(steps, int, NULL, NULL, ZBUS_OBSERVERS(controller), 0);

static void on_button(struct input_event *event, void *unused)
{
	int step = event->code == INPUT_KEY_0 ? 10 : -10;

	LOG_DBG("button %u is now %d", event->code, event->value);
	if (event->value && zbus_chan_pub(&steps, &step, K_NO_WAIT) != 0) {
		LOG_WRN("a button press was lost");
	}
}

INPUT_CALLBACK_DEFINE(NULL, on_button, NULL);

static int restore(const char *name, size_t size, settings_read_cb read, void *source)
{
	return MIN(0, read(source, &state, sizeof(state)));
}

SETTINGS_STATIC_HANDLER_DEFINE(fan, "fan", NULL, restore, NULL, NULL);

static int report(const struct shell *shell, size_t argc, char **argv)
{
	char text[64];
	int status = json_obj_encode_buf(state_fields, ARRAY_SIZE(state_fields), &state, text,
					 sizeof(text));

	if (status == 0) {
		shell_print(shell, "%s", text);
	}
	return status;
}

SHELL_CMD_REGISTER(report, NULL, "Print the fan's state as JSON", report);

int main(void)
{
	const struct wdt_timeout_cfg timeout = {.window.max = 5000, .flags = WDT_FLAG_RESET_SOC};
	int channel = wdt_install_timeout(watchdog, &timeout);

	if (settings_subsys_init() != 0 || settings_load() != 0) {
		LOG_ERR("the settings cannot be read");
	}
	wdt_setup(watchdog, 0);
	for (;; wdt_feed(watchdog, channel)) {
		const struct zbus_channel *source;
		int step;

		pwm_set_pulse_dt(&fan, fan.period / 100 * state.percent);
		if (zbus_sub_wait(&controller, &source, K_SECONDS(1)) == 0 &&
		    zbus_chan_read(source, &step, K_MSEC(10)) == 0) {
			state.percent = CLAMP(state.percent + step, 0, 100);
			state.changes++;
			settings_save_one("fan/state", &state, sizeof(state));
			LOG_INF("the fan runs at %d%%", state.percent);
		}
	}
}
