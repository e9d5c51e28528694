"""ML models: TFLite files, arena planning and Vela's figures."""
