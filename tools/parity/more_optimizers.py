"""Optimizers and combinations of options that cases.py leaves out."""

from cases import optimizers, task

CASES = {
    "Muon": lambda: optimizers.Muon(0.02, exclude_layers=["bias"], adam_lr_ratio=0.5),
    "Muon-unscaled": lambda: optimizers.Muon(0.02, rms_rate=None, weight_decay=None, nesterov=False),
    "ScheduleFreeAdamW": lambda: optimizers.ScheduleFreeAdamW(0.02, warmup_steps=4, weight_decay=0.1),
    "Nadam-accumulation-ema": lambda: optimizers.Nadam(0.02, gradient_accumulation_steps=2, use_ema=True, ema_momentum=0.7, clipnorm=0.5),
    "AdamW-schedule-ema": lambda: optimizers.AdamW(
        optimizers.schedules.CosineDecay(0.0, 6, 0.1, warmup_target=0.05, warmup_steps=2),
        weight_decay=0.3, amsgrad=True, use_ema=True, ema_momentum=0.5, ema_overwrite_frequency=2, global_clipnorm=0.5),
    "Adam-stopped": lambda: optimizers.Adam(0.0),
}

for _name, _make in CASES.items():
    task(f"optimizers/{_name}", "real", lambda make=_make: {"optimizer": make(), "loss": "mse"})
